// Products of tiles, dense and 2:4 sparse, and the waits for those that run asynchronously.
#include "language/api/Gemms.h"

#include "language/Api.h"
#include "language/api/Copies.h"
#include "language/api/MatrixTypes.h"
#include "language/api/Memory.h"
#include "language/api/Operands.h"
#include "language/checks/Advice.h"
#include "python/Containers.h"
#include "support/Text.h"

namespace tw::language {

using tile::Scope;

Matrix matrixArgument(Call &call, StringRef parameter, StringRef flag) {
  Region *region = staticArgument(call, parameter);
  if (!region)
    return {};
  auto sizes = sizesOf(*region);
  if (sizes.size() < 2 || !tile::squeeze(ArrayRef(sizes).drop_back(2)).empty()) {
    call.fail(Code::ShapeMismatch, parameter,
              "`" + call.name + "` needs a matrix, but " + quoted(*region) + " is " + formatExtents(region->extents));
    return {};
  }
  if (region->buffer.scope == Scope::Local || (parameter == "C" && region->buffer.scope == Scope::Shared))
    call.fail(parameter == "C" ? Code::TypeMismatch : Code::Unsupported, parameter,
              "`" + call.name + "` reads shared tiles or fragments and accumulates into a fragment, and " +
                  quoted(*region) + " is " + stringifyScope(region->buffer.scope));
  Matrix matrix{region, flag, false, sizes[sizes.size() - 2], sizes.back()};
  return !flag.empty() && call.flag(flag) ? matrix.flipped() : matrix;
}

void checkShapes(Call &call, Matrix a, Matrix b, Matrix c, bool isSparse) {
  auto fits = [&](Matrix left, Matrix right) {
    return left.columns * (isSparse ? 2 : 1) == right.rows && left.rows == c.rows && right.columns == c.columns;
  };
  if (fits(a, b))
    return;
  auto flip = [](Matrix matrix) {
    return "; they fit with `" + matrix.flag.str() + (matrix.isTransposed ? "=False`" : "=True`");
  };
  std::string hint = fits(a, b.flipped()) ? flip(b) : fits(a.flipped(), b) ? flip(a) : "";
  call.fail(Code::ShapeMismatch, {},
            "`" + call.name + "` needs (M, K" + (isSparse ? " / 2" : "") + ") times (K, N) into (M, N), but " +
                a.str() + ", " + b.str() + " and " + c.str() + hint);
  if (fits(a, b.flipped()))
    offerArgument(call, isSparse ? 6 : 4, b.flag, b.isTransposed ? "False" : "True");
  if (fits(a.flipped(), b))
    offerArgument(call, isSparse ? 4 : 3, a.flag, a.isTransposed ? "False" : "True");
}

void checkDTypes(Call &call, Matrix a, Matrix b, Matrix c) {
  auto accumulators = accumulatorsFor(a.dtype());
  auto asFp8 = [](DType dtype) { return dtype == DType::Float4E2M1 ? DType::Float8E4M3 : dtype; };
  if (!canMultiply(asFp8(a.dtype()), asFp8(b.dtype()))) {
    call.fail(Code::TypeMismatch, {},
              "`" + call.name + "` needs operands of one dtype, but " + quoted(*a.region) + " is " + nameOf(a.dtype()) +
                  " and " + quoted(*b.region) + " is " + nameOf(b.dtype()));
    auto [wide, narrow] = bitsOf(a.dtype()) >= bitsOf(b.dtype()) ? std::pair(a, b) : std::pair(b, a);
    offerDType(call, wide.region->buffer, narrow.dtype());
    offerDType(call, narrow.region->buffer, wide.dtype());
  } else if (accumulators.empty()) {
    call.fail(Code::TypeMismatch, call.find("A") ? "A" : "A_sparse",
              "tensor cores do not multiply " + nameOf(a.dtype()));
  } else if (!llvm::is_contained(accumulators, c.dtype())) {
    call.fail(Code::TypeMismatch, "C",
              nameOf(a.dtype()) + " products accumulate in " + nameOf(accumulators[0]) +
                  (accumulators.size() > 1 ? " or float16" : "") + ", but " + quoted(*c.region) + " is " +
                  nameOf(c.dtype()));
    offerDType(call, c.region->buffer, accumulators[0]);
  }
}

void stage(Call &call, Tracer &tracer, Matrix &matrix, DType dtype) {
  Buffer *buffer = allocate(call, matrix.region->extents, dtype, Scope::Shared);
  if (!buffer)
    return;
  buffer->adoptName(matrix.region->buffer.name + ".staged");
  Region *copy = toRegion(call.python, buffer);
  emitCopy(tracer, *matrix.region, *copy);
  matrix.region = copy;
}

namespace {

void checkMetadata(Call &call, Matrix a, Matrix metadata) {
  if (isSubByte(a.dtype()) || a.dtype() == DType::Float64) {
    call.fail(Code::Unsupported, "A_sparse", "a sparse gemm on " + nameOf(a.dtype()) + " is not supported");
    return;
  }
  int64_t bits = bitsOf(metadata.dtype());
  if (!isInteger(metadata.dtype()) || bits < 8 || bits > 32) {
    call.fail(Code::TypeMismatch, "E",
              "metadata is integers of 8, 16 or 32 bits, but " + quoted(*metadata.region) + " is " +
                  nameOf(metadata.dtype()));
    return;
  }
  int64_t rowBits = a.columns * (bitsOf(a.dtype()) == 32 ? 4 : 2);
  if (metadata.rows != a.rows || metadata.columns * bits != rowBits)
    call.fail(Code::ShapeMismatch, "E",
              "each of the " + llvm::Twine(a.rows) + " rows of " + quoted(*a.region) + " needs " +
                  llvm::Twine(rowBits) + " bits of metadata, but " + metadata.str() + " of " +
                  nameOf(metadata.dtype()));
}

/// 4-bit integers are multiplied as they lie if they are packed along K in shared memory. Any other 4-bit operands are
/// first widened to a dtype that holds all their values.
std::optional<tile::Nibbles> prepareSubBytes(Call &call, Tracer &tracer, Matrix &a, Matrix &b) {
  auto isPacked = [](Matrix matrix) {
    return matrix.region->buffer.scope == Scope::Shared && !matrix.region->buffer.storage;
  };
  constexpr int64_t nibblesPerInstruction = 64;
  if (isSubByte(a.dtype()) && isInteger(a.dtype()) && isPacked(a) && isPacked(b) && !a.isTransposed && b.isTransposed &&
      a.columns % nibblesPerInstruction == 0)
    return isUnsigned(a.dtype()) ? tile::Nibbles::Unsigned : tile::Nibbles::Signed;
  DType wide = !isFloat(a.dtype()) ? DType::Int8 : a.dtype() == b.dtype() ? DType::Float16 : DType::Float8E4M3;
  for (Matrix *matrix : {&a, &b})
    if (isSubByte(matrix->dtype()))
      stage(call, tracer, *matrix, wide);
  return std::nullopt;
}

/// How many groups of gemms may still run when this one returns; negative if it does not wait at all.
int64_t pendingArgument(Call &call, int64_t fallback) {
  if (auto *annotations = call["annotations"].as<python::Dict>())
    if (std::optional<Value> pending = annotations->find(call.python, call.python.string("wg_wait")))
      fallback = pending->index().value_or(fallback);
  return call.integer("wg_wait", fallback);
}

void emitWait(Tracer &tracer, int64_t pending) {
  // wgmma.wait_group takes no more, and waiting for more groups than were asked for is always right.
  constexpr int64_t mostPending = 7;
  tile::WaitOp::create(tracer.builder, tracer.here(), tile::Queue::Gemms, std::min(pending, mostPending),
                       mlir::ValueRange());
}

/// A sparse gemm adds to tensor memory by way of registers, and of shared memory since the layouts differ.
class Detour {
public:
  Detour(Call &call, Tracer &tracer, Matrix &sum, Expr *clear) : tracer_(tracer), home_(*sum.region) {
    auto like = [&](Scope scope, StringRef suffix) -> Region * {
      Buffer *buffer =
          allocate(call, {tracer.exprs.integer(sum.rows), tracer.exprs.integer(sum.columns)}, sum.dtype(), scope);
      if (buffer)
        buffer->adoptName(home_.buffer.name + suffix.str());
      return buffer ? toRegion(call.python, buffer) : nullptr;
    };
    tile_ = like(Scope::Shared, ".staged");
    held_ = like(Scope::Fragment, ".held");
    if (call.failure)
      return;
    tracer.guarded(negation(tracer.exprs, tracer.exprs.toBool(clear)), [&] {
      emitCopy(tracer, home_, *tile_);
      emitCopy(tracer, *tile_, *held_);
    });
    sum.region = held_;
  }

  void writeBack() {
    emitCopy(tracer_, *held_, *tile_);
    emitCopy(tracer_, *tile_, home_);
  }

private:
  Tracer &tracer_;
  Region &home_;
  Region *tile_ = nullptr;
  Region *held_ = nullptr;
};

Value gemmWith(Call &call, bool isSparse, bool waits) {
  Matrix a = matrixArgument(call, isSparse ? "A_sparse" : "A", "transpose_A");
  Matrix metadata = isSparse ? matrixArgument(call, "E", "transpose_E") : Matrix();
  Matrix b = matrixArgument(call, "B", "transpose_B");
  Matrix c = matrixArgument(call, "C");
  if (call.failure)
    return {};
  if (c.scope() == Scope::Tmem && !isSparse)
    return gemmIntoTmem(call, true);
  if (llvm::is_contained({a.scope(), b.scope()}, Scope::Tmem) || (isSparse && metadata.scope() == Scope::Tmem))
    call.fail(Code::Unsupported, {},
              "an operand in tensor memory is supported only in a dense gemm whose accumulator is there");
  std::optional<int64_t> policy = call.find("policy") ? call["policy"].index() : 0;
  if (!policy || *policy < 0 || *policy > 2)
    call.mismatch("policy", "a member of `T.GemmWarpPolicy`");
  if (call.has("mbar"))
    call.fail(Code::Unsupported, "mbar", "a gemm that signals an mbarrier is supported only into tensor memory");
  int64_t pending = c.scope() == Scope::Tmem ? 0 : pendingArgument(call, waits ? 0 : -1);
  Expr *clear = call.has("clear_accum") ? exprArgument(call, "clear_accum") : Exprs(call.python).integer(0);
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  checkShapes(call, a, b, c, isSparse);
  if (!call.failure)
    checkDTypes(call, a, b, c);
  if (isSparse)
    checkMetadata(call, a, metadata);
  std::optional<Detour> detour;
  if (!call.failure && c.scope() == Scope::Tmem)
    detour.emplace(call, *tracer, c, clear);
  if (call.failure)
    return {};
  std::array given = {a.region, b.region, metadata.region};
  std::optional<tile::Nibbles> nibbles = prepareSubBytes(call, *tracer, a, b);
  if (isSparse && metadata.region->buffer.scope != Scope::Shared)
    stage(call, *tracer, metadata, metadata.dtype());
  Operand left(call, *tracer, *a.region, true);
  Operand right(call, *tracer, *b.region, true);
  Operand sum(call, *tracer, *c.region, true);
  mlir::Value places = isSparse ? Operand(call, *tracer, *metadata.region, true).value : mlir::Value();
  auto gemm = tile::GemmOp::create(tracer->builder, tracer->here(), left.value, right.value, sum.value,
                                   tracer->emit(tracer->exprs.toBool(clear)), a.isTransposed, b.isTransposed,
                                   static_cast<tile::Policy>(policy.value_or(0)));
  if (isSparse)
    gemm.getMetadataMutable().assign(places);
  gemm.setTransposeMetadata(metadata.isTransposed);
  gemm.setNibbles(nibbles);
  gemm.setAsync(pending != 0);
  // The author does not know of a copy, and so would not wait before it is overwritten.
  bool readsCopies =
      given != std::array{a.region, b.region, metadata.region} || a.region->buffer.storage || b.region->buffer.storage;
  if (pending > 0 || (pending < 0 && readsCopies))
    emitWait(*tracer, readsCopies ? 0 : pending);
  sum.writeBack();
  if (detour)
    detour->writeBack();
  return {};
}

template <bool IsSparse, bool Waits>
Value gemm(Call &call) {
  return gemmWith(call, IsSparse, Waits);
}

Value wait(Call &call) {
  StringRef parameter = call.find("id") ? "id" : "num_mma";
  int64_t pending = call.integer(parameter);
  if (pending < 0)
    call.mismatch(parameter, "a number of groups");
  if (Tracer *tracer = tileTracer(call))
    emitWait(*tracer, pending);
  return {};
}

Value commit(Call &call) {
  if (Tracer *tracer = tileTracer(call))
    tile::CommitOp::create(tracer->builder, tracer->here(), tile::Queue::Gemms);
  return {};
}

Value fence(Call &call) {
  Region *registers = call.find("buffer_or_ptr") ? regionArgument(call, "buffer_or_ptr") : nullptr;
  if (registers && registers->buffer.scope != Scope::Fragment && registers->buffer.scope != Scope::Local)
    call.mismatch("buffer_or_ptr", "a fragment or a local buffer");
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  mlir::Value whole;
  if (registers) {
    Buffer &held = registers->buffer.storage ? *registers->buffer.storage : registers->buffer;
    whole = tile::createWholeRegion(tracer->builder, tracer->here(), held.value);
  }
  tile::GemmFenceOp::create(tracer->builder, tracer->here(), whole);
  return {};
}

constexpr StringRef denseSignature =
    "A, B, C, transpose_A=, transpose_B=, policy=, clear_accum=, mbar=, annotations=, *, k_pack=, wg_wait=";
constexpr StringRef sparseSignature = "A_sparse, E, B, C, transpose_A=, transpose_E=, transpose_B=, policy=, "
                                      "clear_accum=, wg_wait=, annotations=, *, k_pack=";

const python::Builtin functions[] = {
    {"gemm", denseSignature, gemm<false, true>, demands},
    {"gemm_v1", denseSignature, gemm<false, true>, demands},
    {"gemm_v2", denseSignature, gemm<false, true>, demands},
    {"wgmma_gemm", "A, B, C, transpose_A=, transpose_B=, policy=, clear_accum=, annotations=", gemm<false, false>,
     demands},
    {"gemm_sp", sparseSignature, gemm<true, true>, demands},
    {"wgmma_gemm_sp",
     "A_sparse, E, B, C, transpose_A=, transpose_E=, transpose_B=, policy=, clear_accum=, annotations=",
     gemm<true, false>, demands},
    {"wait_wgmma", "id", wait, demands},
    {"warpgroup_wait", "num_mma", wait, demands},
    {"warpgroup_commit_batch", "", commit},
    {"warpgroup_arrive", "", fence},
    {"warpgroup_fence_operand", "buffer_or_ptr, offset=, num_regs=, dtype=", fence, demands},
};

} // namespace

ArrayRef<python::Builtin> gemmFunctions() { return functions; }

Value denseGemm(Call &call) { return gemmWith(call, false, true); }
Value sparseGemm(Call &call) { return gemmWith(call, true, true); }

} // namespace tw::language
