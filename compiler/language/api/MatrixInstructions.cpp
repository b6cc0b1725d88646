// Tensor-core instructions that an author, or one of the emitters in `library/`, writes by hand.
#include "language/Api.h"
#include "language/api/MatrixTypes.h"
#include "language/api/Operands.h"

#include "llvm/ADT/StringSwitch.h"

namespace tw::language {
namespace {

using tile::Scope;

/// The run of `bytes` from an element on, as far as it lies in that element's row.
mlir::Value emitRun(Call &call, Tracer &tracer, const Region &first, int64_t bytes) {
  auto [buffer, indices] = tracer.place(first.buffer, first.offsets);
  if (buffer->dtype != first.buffer.dtype || isSubByte(buffer->dtype) || indices.empty()) {
    call.fail(Code::Unsupported, {},
              "`" + call.name + "` on " + quoted(first) +
                  " is not supported: it needs a buffer of whole bytes that is not viewed as another dtype");
    return {};
  }
  llvm::SmallVector<int64_t, 4> extents(indices.size(), 1);
  extents.back() = std::clamp<int64_t>(bytes / bytesOf(buffer->dtype), 1, buffer->shape.back()->index().value_or(1));
  return tile::RegionOp::create(tracer.builder, tracer.here(), buffer->value, tracer.emit(indices), extents);
}

Region *registersArgument(Call &call, StringRef parameter) {
  Region *region = regionArgument(call, parameter);
  if (region && region->buffer.scope != Scope::Local && region->buffer.scope != Scope::Fragment)
    call.mismatch(parameter, "a local buffer");
  return call.failure ? nullptr : region;
}

/// The element that lies `index` places after a buffer's first, or after a pointer into it.
Region *registersArgument(Call &call, StringRef parameter, StringRef index) {
  Region *region = registersArgument(call, parameter);
  Expr *position = indexArgument(call, index);
  if (call.failure)
    return nullptr;
  Exprs exprs(call.python);
  Expr *size = exprs.integer(1);
  for (Expr *extent : region->buffer.shape)
    size = exprs.apply(Operation::Mul, size, extent);
  position =
      exprs.apply(Operation::Add, position, reshapeIndices(exprs, region->offsets, region->buffer.shape, size)[0]);
  region->offsets = reshapeIndices(exprs, position, size, region->buffer.shape);
  return region;
}

Value loadMatrix(Call &call) {
  bool transposes = call.flag("trans");
  int64_t count = call.integer("num");
  if (!llvm::is_contained({1, 2, 4}, count))
    call.mismatch("num", "1, 2 or 4");
  Region *source = regionArgument(call, "src_access_ptr");
  if (source && source->buffer.scope != Scope::Shared)
    call.mismatch("src_access_ptr", "a pointer into shared memory");
  Region *dest = registersArgument(call, "dst_access_ptr");
  if (dest && bitsOf(dest->buffer.dtype) > 32)
    call.mismatch("dst_access_ptr", "a pointer to elements of at most 32 bits");
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  mlir::Value row = emitRun(call, *tracer, *source, 16);
  mlir::Value registers = emitRun(call, *tracer, *dest, count * 4);
  if (!call.failure)
    tile::LdMatrixOp::create(tracer->builder, tracer->here(), row, registers, count, transposes);
  return {};
}

/// A dtype by PTX's name for it or by TileLang's.
DType operandTypeArgument(Call &call, StringRef parameter) {
  std::optional<DType> dtype = llvm::StringSwitch<std::optional<DType>>(call[parameter].string().value_or(""))
                                   .Case("fp16", DType::Float16)
                                   .Case("bf16", DType::BFloat16)
                                   .Case("tf32", DType::TFloat32)
                                   .Case("fp32", DType::Float32)
                                   .Case("fp64", DType::Float64)
                                   .Case("e4m3", DType::Float8E4M3)
                                   .Case("e5m2", DType::Float8E5M2)
                                   .Default(std::nullopt);
  return dtype ? *dtype : dtypeArgument(call, parameter);
}

/// Whether the instruction covers 16 bytes of K rather than 32.
bool shapeArgument(Call &call, DType operand) {
  StringRef shape = call.string("shape");
  auto spanning = [&](int bytes) {
    return (operand == DType::Float64 ? "m8n8k" : "m16n8k") + std::to_string(bytes * 8 / bitsOf(operand));
  };
  bool hasShallowForm = bitsOf(operand) != 64 && (bitsOf(operand) != 8 || !isFloat(operand));
  if (shape != spanning(32) && (shape != spanning(16) || !hasShallowForm))
    call.fail(Code::Unsupported, "shape",
              "an mma of shape " + shape + " on " + nameOf(operand) + " is not supported; " + spanning(32) + " is");
  return shape == spanning(16);
}

Value multiply(Call &call) {
  std::array types = {operandTypeArgument(call, "A_dtype"), operandTypeArgument(call, "B_dtype"),
                      operandTypeArgument(call, "C_dtype")};
  std::array operands = {registersArgument(call, "multiplicand_a", "a_index"),
                         registersArgument(call, "multiplicand_b", "b_index"),
                         registersArgument(call, "accumulator", "c_index")};
  if (!canMultiply(types[0], types[1]) || !llvm::is_contained(accumulatorsFor(types[0]), types[2]) ||
      types[0] == DType::Float4E2M1)
    call.fail(Code::Unsupported, {},
              "an mma of " + nameOf(types[0]) + " by " + nameOf(types[1]) + " into " + nameOf(types[2]) +
                  " is not supported");
  bool isShallow = shapeArgument(call, types[0]);
  if (call.string("A_layout") != "row" || call.string("B_layout") != "col" || call.flag("saturate") ||
      call.has("operator"))
    call.fail(Code::Unsupported, {}, "only an mma that is `row` by `col` and does not saturate is supported");
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  int64_t aBytes = types[0] == DType::Float64 || isShallow ? 8 : 16;
  std::array<int64_t, 3> bytes = {aBytes, aBytes / 2, std::min(4 * bytesOf(types[2]), 16)};
  llvm::SmallVector<mlir::Value, 3> runs;
  for (auto [region, dtype, size] : llvm::zip_equal(operands, types, bytes)) {
    DType held = region->buffer.dtype;
    if (isSubByte(dtype) ? !isInteger(held) || bitsOf(held) != 8 : holderOf(held) != holderOf(dtype))
      return call.fail(Code::Unsupported, {},
                       "an mma that takes " + quoted(*region) + ", which is " + nameOf(held) + ", as " + nameOf(dtype) +
                           " is not supported");
    runs.push_back(emitRun(call, *tracer, *region, size));
  }
  if (call.failure)
    return {};
  auto mma = tile::MmaOp::create(tracer->builder, tracer->here(), runs[0], runs[1], runs[2], isShallow, {});
  if (isSubByte(types[0]))
    mma.setNibbles(isUnsigned(types[0]) ? tile::Nibbles::Unsigned : tile::Nibbles::Signed);
  return {};
}

/// For the emitters: the element of a buffer or a slice at a row and column from its start.
Value elementAt(Call &call) {
  Region *tile = regionArgument(call, "tile");
  std::array place = {indexArgument(call, "row"), indexArgument(call, "column")};
  if (tile && tile->offsets.size() < 2)
    call.mismatch("tile", "a matrix");
  if (call.failure)
    return {};
  Exprs exprs(call.python);
  for (auto [offset, within] : llvm::zip_equal(llvm::MutableArrayRef(tile->offsets).take_back(2), place))
    offset = exprs.apply(Operation::Add, offset, within);
  return exprs.load(tile->buffer, tile->offsets);
}

const python::Builtin functions[] = {
    {"ptx_ldmatrix", "trans, num, src_access_ptr, dst_access_ptr", loadMatrix, demands},
    {"ptx_mma",
     "dtype, shape, A_layout, B_layout, A_dtype, B_dtype, C_dtype, multiplicand_a, a_index, multiplicand_b, b_index, "
     "accumulator, c_index, saturate=, operator=",
     multiply, demands},
    {"_element_at", "tile, row, column", elementAt, demands},
};

} // namespace

ArrayRef<python::Builtin> emitterFunctions() { return functions; }

} // namespace tw::language
