// How a traced function is called: its parameters, sizes, outputs and pass configs.
#include "ir/Roles.h"
#include "ir/Scalars.h"
#include "language/Tracer.h"
#include "language/checks/Traps.h"
#include "support/Text.h"

namespace tw::language {

Pointer *Tracer::addParameter(StringRef name, StringRef kind) {
  parameters_.push_back({name.str(), kind});
  return python.make<Pointer>(func_.getBody()->addArgument(builder.getType<tile::PointerType>(), here()));
}

mlir::Value Tracer::symbol(Expr &expr) {
  mlir::Value &value = symbols_[&expr];
  if (!value) {
    traps::checkSymbol(*this, expr, llvm::to_vector(symbols_.keys()));
    parameters_.push_back({expr.name, "symbol", expr.dtype, true});
    value = func_.getBody()->addArgument(ir::valueTypeOf(builder.getContext(), expr.dtype), locate(expr.site));
  }
  return value;
}

std::vector<Tracer::Passed> Tracer::arguments() {
  std::vector<Passed> passed;
  for (auto [parameter, argument] : llvm::zip_equal(parameters_, func_.getBody()->getArguments()))
    passed.push_back({parameter.name, argument, parameter.dtype});
  return passed;
}

Tracer::Parameter *Tracer::parameterOf(const Buffer &buffer) {
  auto tensor = buffer.lifetime == functionLifetime_ ? buffer.value.getDefiningOp<tile::TensorOp>() : nullptr;
  return tensor ? &parameters_[mlir::cast<mlir::BlockArgument>(tensor.getPointer()).getArgNumber()] : nullptr;
}

Value Tracer::declareTensor(Pointer &pointer, const TensorType &type) {
  // A tensor over a computed address stands in the kernel, and so may its sizes.
  auto argument = mlir::dyn_cast<mlir::BlockArgument>(pointer.value);
  auto number = [&](Expr *expr) {
    mlir::Value onHost = argument || !expr->touchesMemory ? emitOnHost(expr, DType::Int64) : nullptr;
    return onHost || argument ? onHost : emit(exprs.cast(expr, DType::Int64));
  };
  auto sizes = llvm::map_to_vector<4>(type.shape, number);
  auto strides = llvm::map_to_vector<4>(type.strides.empty() ? denseStrides(python, type.shape) : type.strides, number);
  auto shape =
      llvm::map_to_vector<4>(type.shape, [](Expr *size) { return size->index().value_or(mlir::ShapedType::kDynamic); });
  if (llvm::is_contained(sizes, nullptr) || llvm::is_contained(strides, nullptr) ||
      (argument && argument.getOwner() != func_.getBody()))
    return python.unsupported("a tensor whose shape is not known before the launch is not supported yet");
  Parameter *parameter = argument ? &parameters_[argument.getArgNumber()] : nullptr;
  if (parameter && !std::exchange(parameter->isDeclared, true))
    parameter->dtype = type.dtype;
  mlir::OpBuilder::InsertionGuard guard(builder);
  if (launch && argument)
    builder.setInsertionPoint(launch->op);
  auto bufferType = tile::BufferType::get(builder.getContext(), shape, type.dtype, tile::Scope::Global);
  auto op = tile::TensorOp::create(builder, here(), bufferType, pointer.value, sizes, strides,
                                   parameter ? parameter->name : "tensor");
  auto *buffer = python.make<Buffer>(op, type.shape, argument ? functionLifetime_ : lifetime_);
  buffer->strides = type.strides;
  buffer->lanes = type.lanes;
  return buffer;
}

Value Tracer::annotate(StringRef name, Value held, Value annotation) {
  auto *pointer = held.as<Pointer>();
  if (!pointer)
    return held;
  if (annotation.isUnknown())
    return python.demand(annotation.as<Unknown>());
  if (auto *type = annotation.as<TensorType>()) {
    if (probe)
      probe(name, *type);
    Value buffer = declareTensor(*pointer, *type);
    if (buffer.as<Buffer>())
      buffer.as<Buffer>()->adoptName(name);
    return buffer;
  }
  std::optional<StringRef> dtypeName = dtypeNameOf(annotation);
  if (dtypeName == "handle" || (!dtypeName && annotation.as<python::Native>()))
    return held;
  if (!dtypeName && annotation.typeName() == "class")
    return python.unsupported("`" + name + "` is annotated with a class; only a tensor or a dtype is supported");
  if (!dtypeName)
    return python.fail(Code::BadValue, "`" + name + "` must be annotated as a tensor or with a dtype, not with " +
                                           describe(annotation));
  std::optional<DType> dtype = parseDType(*dtypeName);
  if (!dtype || !pointer->value.use_empty())
    return python.unsupported("a scalar parameter of dtype " + *dtypeName + " is not supported yet");
  auto argument = mlir::cast<mlir::BlockArgument>(pointer->value);
  argument.setType(ir::valueTypeOf(builder.getContext(), *dtype));
  parameters_[argument.getArgNumber()] = {name.str(), "scalar", *dtype, true};
  Expr *scalar = bound(argument, *dtype);
  scalar->lifetime = functionLifetime_;
  scalar->name = name;
  return scalar;
}

void Tracer::setConfig(StringRef key, mlir::Attribute value, bool overrides) {
  if (!key.empty() && (overrides || !config_.get(key)))
    config_.set(key, value);
}

std::vector<int32_t> Tracer::returnedOutputs(Value returned) {
  std::vector<int32_t> outputs;
  Values items = returned.as<python::Sequence>() ? returned.as<python::Sequence>()->items
                 : returned.isNone()             ? Values()
                                                 : Values{returned};
  for (Value item : items) {
    auto *buffer = item.as<Buffer>();
    if (Parameter *parameter = buffer ? parameterOf(*buffer) : nullptr; parameter && parameter->kind == "output")
      outputs.push_back(static_cast<int32_t>(parameter - parameters_.data()));
    else if (item.isUnknown())
      python.demand(item.as<Unknown>());
    else
      python.fail(Code::BadValue, "a kernel can return only tensors made by `T.empty`", definition_[3].children.back());
  }
  for (auto [index, parameter] : llvm::enumerate(parameters_))
    if (parameter.kind == "output" && !llvm::is_contained(outputs, static_cast<int32_t>(index)) &&
        !python.hasFindings())
      python.fail(Code::BadValue, "`" + parameter.name + "` is made by `T.empty` and must be returned",
                  &definition_[0]);
  return outputs;
}

std::vector<int32_t> Tracer::indexedOutputs(Value outIdx, const Node *node) {
  std::vector<int32_t> outputs;
  auto count = static_cast<int64_t>(definition_[2].children.size());
  for (Value item : outIdx.as<python::Sequence>() ? outIdx.as<python::Sequence>()->items : Values{outIdx}) {
    int64_t index = item.index().value_or(count);
    index += index < 0 ? count : 0;
    if (item.isUnknown()) {
      python.demand(item.as<Unknown>());
    } else if (index < 0 || index >= count || static_cast<size_t>(index) >= parameters_.size() ||
               parameters_[index].kind == "scalar") {
      python.fail(Code::BadValue,
                  "`out_idx` has " + python::repr(item) + ", which is no tensor among the " +
                      formatCount(count, "parameter") + " of `" + definition_.text + "`",
                  node);
    } else {
      parameters_[index].kind = "output";
      outputs.push_back(static_cast<int32_t>(index));
    }
  }
  return outputs;
}

void Tracer::finish(Value returned, Value outIdx, const Node *outIdxNode) {
  traps::finishTrace(*this);
  std::vector<int32_t> outputs = returnedOutputs(returned);
  if (!outIdx.isNone() && (!outputs.empty() || findConst))
    python.fail(Code::BadCall, "`out_idx` does not apply to a kernel that returns its outputs from `T.empty`",
                outIdxNode);
  else if (!outIdx.isNone())
    outputs = indexedOutputs(outIdx, outIdxNode);
  llvm::SmallVector<mlir::Attribute> entries;
  for (const Parameter &parameter : parameters_) {
    if (!parameter.isDeclared && !python.hasFindings())
      python.unsupported("the parameter `" + parameter.name + "` is a bare pointer, which is not supported yet",
                         &definition_[0]);
    entries.push_back(
        builder.getDictionaryAttr({builder.getNamedAttr("name", builder.getStringAttr(parameter.name)),
                                   builder.getNamedAttr("dtype", builder.getStringAttr(nameOf(parameter.dtype))),
                                   builder.getNamedAttr("kind", builder.getStringAttr(parameter.kind))}));
  }
  if (func_.getOps<tile::LaunchOp>().empty() && !python.hasFindings())
    python.unsupported("`" + definition_.text + "` has no `with T.Kernel(...)`, so there is nothing to compile",
                       &definition_[0]);
  func_.setParametersAttr(builder.getArrayAttr(entries));
  func_.setReturns(outputs);
  func_.setConfigAttr(config_.getDictionary(builder.getContext()));
  if (func_.isEnabled("tl.disable_thread_storage_sync") && !python.hasFindings())
    for (tile::LaunchOp each : func_.getOps<tile::LaunchOp>())
      ir::joinRoleBarriers(each);
}

} // namespace tw::language
