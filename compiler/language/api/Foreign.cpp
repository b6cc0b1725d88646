// CUDA that the author supplies: its source, calls of it, and the pointers that those are given.
#include "ir/Overlap.h"
#include "ir/Scalars.h"
#include "language/Api.h"
#include "language/Declarations.h"
#include "language/ForeignRecorder.h"
#include "language/api/Copies.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

namespace tw::language {
namespace {

/// A `tile.call` that can be emitted again at each use of its result.
class CallWriter {
public:
  explicit CallWriter(StringRef name) { write(name.str() + "("); }

  void add(Call &call, Value value, const Node *node = nullptr) {
    write(count_++ == 0 ? "" : ", ");
    auto *address = value.as<Address>();
    if (std::optional<StringRef> text = value.string())
      return writeLiteral(*text);
    if (auto *pointer = value.as<Pointer>())
      return addOperand({pointer->value}, "");
    if (address || value.as<Buffer>() || value.as<Region>())
      return addElement(call, *toRegion(call.python, value), address ? address->access : Address::ReadsAndWrites);
    if (Value scalar = toExpr(call.python, value, node); call.check(scalar)) {
      exprs.push_back(scalar.as<Expr>());
      addOperand({}, nameOf(exprs.back()->dtype));
    }
  }

  void addParameter(mlir::Value argument, DType dtype) {
    write(count_++ == 0 ? "" : ", ");
    bool isPointer = !argument.getType().isIntOrFloat();
    write(isPointer ? StringRef(entryWrapper) : StringRef());
    addOperand({argument}, nameOf(dtype));
    write(isPointer ? ")" : "");
  }

  /// `values` are those of `exprs`.
  mlir::Value emit(Tracer &tracer, mlir::Location location, ArrayRef<mlir::Value> values,
                   std::optional<DType> result) const {
    mlir::OpBuilder &builder = tracer.builder;
    llvm::SmallVector<mlir::Value> arguments;
    llvm::SmallVector<int32_t> accesses;
    for (const Operand &operand : operands_) {
      size_t taken = operand.access != 0 ? tile::bufferTypeOf(operand.value).getRank() : operand.value ? 0 : 1;
      if (operand.access != 0)
        arguments.push_back(tile::RegionOp::create(builder, location, operand.value, values.take_front(taken),
                                                   llvm::SmallVector<int64_t>(taken, 1)));
      else
        arguments.push_back(operand.value ? operand.value : values.front());
      values = values.drop_front(taken);
      bool isPointer = mlir::isa<tile::PointerType>(arguments.back().getType());
      accesses.push_back(isPointer ? int32_t{Address::ReadsAndWrites} : operand.access);
    }
    llvm::SmallVector<StringRef> dtypes = dtypes_;
    if (result)
      dtypes.push_back(nameOf(*result));
    return tile::CallOp::create(builder, location, result ? ir::valueTypeOf(builder.getContext(), *result) : nullptr,
                                pattern_ + ")", arguments, builder.getStrArrayAttr(dtypes), accesses)
        .getResult();
  }

  /// The scalar arguments and the indices of the others.
  ExprList exprs;

private:
  struct Operand {
    mlir::Value value; ///< A buffer if it has an `access`; null for the next of `exprs`.
    int32_t access = 0;
  };

  void write(StringRef text) {
    for (char letter : text)
      pattern_.append(letter == '$' ? 2 : 1, letter);
  }

  void writeLiteral(StringRef text) {
    std::string literal;
    llvm::raw_string_ostream(literal).write_escaped(text);
    write("\"" + literal + "\"");
  }

  void addOperand(Operand operand, StringRef dtype) {
    pattern_ += "$" + std::to_string(operands_.size());
    operands_.push_back(operand);
    dtypes_.push_back(dtype);
  }

  void addElement(Call &call, const Region &region, Address::Access access) {
    Tracer &tracer = *activeTracer(call.python);
    Buffer *storage = region.buffer.storage;
    if (!region.buffer.lifetime->isOpen || (storage && storage->dtype != region.buffer.dtype)) {
      call.fail(Code::Unsupported, {}, "a pointer into `" + region.buffer.name + "` is not supported here");
      return;
    }
    auto [buffer, indices] = tracer.place(region.buffer, region.offsets);
    llvm::append_range(exprs, indices);
    addOperand({buffer->value, access}, nameOf(buffer->dtype));
  }

  std::string pattern_;
  llvm::SmallVector<Operand> operands_;
  llvm::SmallVector<StringRef> dtypes_;
  size_t count_ = 0;
};

/// The dtype comes first, or as a keyword. A call with no result is a statement.
Value callExtern(Call &call) {
  ArrayRef<python::Argument> arguments = call.rest;
  if (!call.has("dtype") && !arguments.empty()) {
    llvm::erase_if(call.named, [](const python::Argument &argument) { return argument.name == "dtype"; });
    call.named.push_back({arguments.front().value, "dtype", arguments.front().node});
    arguments = arguments.drop_front();
  }
  StringRef name = arguments.empty() ? "" : arguments.front().value.string().value_or("");
  if (name.empty())
    return call.fail(Code::BadCall, {}, "`" + call.name + "` takes a dtype, a function's name and its arguments");
  bool isStatement = llvm::is_contained({"handle", "void", ""}, call["dtype"].string().value_or("?"));
  std::optional<DType> result = isStatement ? std::nullopt : std::optional(dtypeArgument(call, "dtype"));
  Tracer *tracer = isStatement ? statementTracer(call) : launchTracer(call);
  if (!tracer)
    return {};
  CallWriter foreign(name);
  for (const python::Argument &argument : arguments.drop_front())
    foreign.add(call, argument.value, argument.node);
  if (call.failure)
    return {};
  if (isStatement) {
    tracer->guarded(loadsAreInBounds(tracer->exprs, foreign.exprs),
                    [&] { foreign.emit(*tracer, tracer->here(), tracer->emit(foreign.exprs), result); });
    return {};
  }
  return tracer->exprs.effect(*result, foreign.exprs,
                              [=](Tracer &active, mlir::Location location, ArrayRef<mlir::Value> values) {
                                return foreign.emit(active, location, values, result);
                              });
}

/// TVM names its operations "tir.exp" or "tl.sync_grid", which are the functions of `T` of those names.
Value callIntrinsic(Call &call) {
  StringRef name = call.string("func_name").rsplit('.').second;
  Value language = call.python.attribute(*call.python.findPackage("tilelang"), "language");
  for (auto family : {mathFunctions, warpFunctions, barrierFunctions, asyncFunctions})
    if (llvm::any_of(family(), [&](const python::Builtin &builtin) { return builtin.name == name; }) &&
        !name.starts_with("shfl") && !name.ends_with("_sync"))
      return call.python.call(call.python.attribute(language, name), call.rest);
  return call.fail(Code::Unsupported, "func_name",
                   "the intrinsic " + python::repr(call["func_name"]) + " is not supported");
}

Value importSource(Call &call) {
  if (Tracer *tracer = activeTracer(call.python); tracer && call.has("source"))
    tracer->addPrelude(call.string("source"));
  return {};
}

/// Tensors are `__restrict__` unless this is called, and then none is.
Value allowAliasing(Call &call) {
  if (Tracer *tracer = activeTracer(call.python); tracer && !call.rest.empty())
    tracer->addPrelude(ir::overlapPrelude);
  return {};
}

Address *addressOf(Call &call, StringRef parameter, Address::Access access) {
  Region *first = regionArgument(call, parameter);
  if (!first)
    return nullptr;
  auto *point = call.python.make<Region>(first->buffer, Region::Form::Point);
  point->offsets = first->offsets;
  point->extents.assign(first->offsets.size(), Exprs(call.python).integer(1));
  return call.python.make<Address>(*point, access);
}

Value accessPointer(Call &call) {
  int64_t access =
      call["access_type"].index().value_or(llvm::StringSwitch<int64_t>(call["access_type"].string().value_or("r"))
                                               .Case("r", Address::Reads)
                                               .Case("w", Address::Writes)
                                               .Case("rw", Address::ReadsAndWrites)
                                               .Default(0));
  if (access < Address::Reads || access > Address::ReadsAndWrites)
    return call.mismatch("access_type", "'r', 'w' or 'rw'");
  Address *address = addressOf(call, "base", static_cast<Address::Access>(access));
  if (!address)
    return {};
  Exprs exprs(call.python);
  ExprList &offsets = address->first.offsets;
  auto ignored = static_cast<size_t>(
      std::clamp<int64_t>(call.integer("ignore_last_ndim"), 0, static_cast<int64_t>(offsets.size())));
  llvm::fill(llvm::MutableArrayRef(offsets).take_back(ignored), exprs.integer(0));
  if (!call.has("offset") || call["offset"].index() == 0)
    return address;
  // An offset counts elements in row-major order.
  const ExprList &shape = address->first.buffer.shape;
  Expr *carry = indexArgument(call, "offset");
  for (size_t axis = offsets.size(); axis-- > 0;) {
    Expr *sum = exprs.apply(Operation::Add, offsets[axis], carry);
    offsets[axis] = axis == 0 ? sum : exprs.apply(Operation::FloorMod, sum, shape[axis]);
    carry = exprs.apply(Operation::FloorDiv, sum, shape[axis]);
  }
  return address;
}

/// TVM's form, whose offset counts elements of `ptype` from the start of the buffer's memory.
Value typedPointer(Call &call) {
  auto *buffer = call["data"].as<Buffer>();
  int64_t mask = call["rw_mask"].index().value_or(0);
  if (!buffer || !buffer->strides.empty() || buffer->lanes != 1 ||
      parseDType(call["ptype"].string().value_or("")) != buffer->dtype)
    return call.fail(Code::Unsupported, {},
                     "`" + call.name + "` is supported only on the `data` of a dense buffer, with that buffer's dtype");
  bool isOneWay = mask == Address::Reads || mask == Address::Writes;
  call.named.push_back({buffer, "base", call.nodeOf("data")});
  call.named.push_back({Value::integer(isOneWay ? mask : int64_t{Address::ReadsAndWrites}), "access_type"});
  return accessPointer(call);
}

/// The names of the parameters of the `__global__` function `entry`, if the source has one.
std::optional<std::vector<std::string>> parametersOf(StringRef source, StringRef entry) {
  llvm::SmallVector<StringRef> groups;
  if (!llvm::Regex("__global__[^;{]*[^[:alnum:]_]" + entry.str() + "[[:space:]]*\\(([^)]*)\\)").match(source, &groups))
    return std::nullopt;
  std::vector<std::string> names;
  for (StringRef parameter : llvm::split(groups[1], ',')) {
    parameter = parameter.trim();
    if (!parameter.empty() && parameter != "void")
      names.push_back(parameter.substr(parameter.find_last_of(" \t\n*&") + 1).str());
  }
  return names;
}

/// TileLang passes the tensors and then the sizes, each sorted by name. If the kernel uses their names, those decide.
std::vector<Tracer::Passed> matchArguments(ArrayRef<std::string> names, std::vector<Tracer::Passed> passed) {
  llvm::stable_sort(passed, [](const Tracer::Passed &left, const Tracer::Passed &right) {
    return std::pair(left.argument.getType().isIntOrFloat(), left.name) <
           std::pair(right.argument.getType().isIntOrFloat(), right.name);
  });
  std::vector<Tracer::Passed> named;
  for (const std::string &name : names)
    llvm::copy_if(passed, std::back_inserter(named), [&](const Tracer::Passed &each) { return each.name == name; });
  return named.size() == names.size() ? named : passed;
}

/// The author's kernel becomes a device function, which each thread of a launch of ours calls.
Value sourceKernel(Call &call) {
  StringRef given = call.string("source_code_or_path");
  std::optional<ForeignText> found = sourceOf(call);
  if (!found)
    call.fail(Code::Unsupported, "source_code_or_path", "the CUDA file '" + given + "' cannot be read");
  StringRef source = found ? StringRef(found->text) : StringRef();
  StringRef entry = call.string("entry_name", "main_kernel");
  Tracer *tracer = activeTracer(call.python);
  if (!tracer || call.failure)
    return call.python.placeholder();
  if (!isIdentifier(entry))
    return call.mismatch("entry_name", "a C identifier");
  std::optional<std::vector<std::string>> names = parametersOf(source, entry);
  if (!names || llvm::Regex("extern[[:space:]]+__shared__|(threadIdx|blockDim)[.][yz]").match(source))
    return call.fail(Code::Unsupported, "source_code_or_path",
                     "this is supported only with a `__global__` function `" + entry +
                         "` that uses neither dynamic shared memory nor a block of several axes");
  CallWriter foreign(entry.str() + "_body");
  std::vector<Tracer::Passed> passed = matchArguments(*names, tracer->arguments());
  if (passed.size() != names->size())
    return call.fail(Code::Unsupported, "source_code_or_path",
                     "the parameters of `" + entry + "` match those of this function neither by name nor by number");
  for (const Tracer::Passed &each : passed)
    foreign.addParameter(each.argument, each.dtype);
  auto arguments = call.rest;
  for (StringRef option : {"threads", "cluster_dims", "prelude"})
    if (const python::Argument *given = call.find(option))
      arguments.push_back(*given);
  Value request = call.python.call(*findBuiltin(call.python, launchFunctions(), "Kernel", {}, "T."), arguments);
  tracer->enter(request, [&](Value) {
    tracer->addPrelude(
        llvm::formatv("#define {0} {0}_body\n{1}\n\n#undef {0}", entry, asDeviceFunctions(source)).str());
    foreign.emit(*tracer, tracer->here(), {}, std::nullopt);
  });
  return request.isUnknown() ? request : Value();
}

const python::Builtin functions[] = {
    {"call_extern", "*arguments, dtype=, span=", callExtern, demands},
    {"call_pure_extern", "*arguments, dtype=, span=", callExtern, demands},
    {"call_intrin", "dtype, func_name, *arguments, annotations=, span=", callIntrinsic, demands},
    {"import_source", "source=", importSource, demands},
    {"annotate_restrict_buffers", "*buffers", allowAliasing, demands},
    {"access_ptr", "base, access_type=, *extents, offset=, extent=, ignore_last_ndim=", accessPointer, demands},
    {"tvm_access_ptr", "ptype, data, offset, extent, rw_mask, *, dtype=", typedPointer, demands},
    {"type_annotation", "dtype", [](Call &call) { return call["dtype"]; }, demands},
    {"address_of", "obj, span=",
     [](Call &call) {
       Address *address = addressOf(call, "obj", Address::ReadsAndWrites);
       return address ? address : Value();
     },
     demands},
    {"CUDASourceCodeKernel",
     "*blocks, source_code_or_path, threads=, entry_name=, cluster_dims=, prelude=", sourceKernel, demands},
};

} // namespace

// Macros cannot do this, since NVRTC has no way to restore its own.
std::string asDeviceFunctions(StringRef source) {
  llvm::Regex qualifier(R"(__global__|__(launch_bounds|cluster_dims)__[[:space:]]*\(([^()]|\([^()]*\))*\))");
  std::string text;
  for (llvm::SmallVector<StringRef> found; qualifier.match(source, &found);
       source = source.substr(found[0].end() - source.begin())) {
    text.append(source.begin(), found[0].begin());
    if (found[0] == "__global__")
      text += "__device__";
    else
      llvm::transform(found[0], std::back_inserter(text), [](char letter) { return letter == '\n' ? letter : ' '; });
  }
  return text + source.str();
}

// A relative path starts beside the file of the call, or else at the working folder.
std::optional<ForeignText> sourceOf(const Call &call) {
  StringRef given = call["source_code_or_path"].string().value_or("");
  if (given.contains("__global__") || given.contains('\n'))
    return ForeignText{given.str()};
  llvm::SmallString<128> beside(given);
  if (llvm::sys::path::is_relative(given)) {
    beside = llvm::sys::path::parent_path(call.python.site().node->tree->path());
    llvm::sys::path::append(beside, given);
  }
  for (StringRef path : {beside.str(), given})
    if (std::optional<std::string> text = given.empty() ? std::nullopt : call.self.as<CallLog>()->readFile(path.str()))
      return ForeignText{.text = *text, .file = path.str()};
  return std::nullopt;
}

ArrayRef<python::Builtin> foreignFunctions() { return functions; }

} // namespace tw::language
