// Gemms into tensor memory, and gemms with a scale for each block of K.
#include "ir/Blackwell.h"
#include "language/api/Blackwell.h"
#include "language/api/Copies.h"
#include "language/api/Gemms.h"
#include "language/api/Memory.h"

namespace tw::language {
namespace {

using tile::Scope;

struct Product {
  Matrix a, b, c;
  Expr *clear;

  explicit Product(Call &call)
      : a(matrixArgument(call, "A", "transpose_A")), b(matrixArgument(call, "B", "transpose_B")),
        c(matrixArgument(call, "C")),
        clear(call.has("clear_accum") ? exprArgument(call, "clear_accum") : Exprs(call.python).integer(0)) {}

  void check(Call &call, bool pair) const {
    Matrix whole = b;
    whole.columns *= pair ? 2 : 1;
    if (pair && whole.columns != c.columns)
      call.fail(Code::ShapeMismatch, "B",
                "with `use_2cta`, each block has half of the columns of B, but " + b.str() + " and " + c.str());
    if (!call.failure)
      checkShapes(call, a, whole, c, false);
    if (!call.failure)
      checkDTypes(call, a, b, c);
  }

  void checkPlaces(Call &call) const {
    if (b.scope() != Scope::Shared || (a.scope() == Scope::Fragment && c.scope() == Scope::Tmem))
      call.fail(Code::Unsupported, b.scope() != Scope::Shared ? "B" : "A",
                "`" + call.name + "` is supported here only with B in shared memory, and A there or in tensor memory");
    if (isSubByte(a.dtype()) && !isFloat(a.dtype()))
      call.fail(Code::Unsupported, {}, "4-bit integers are supported only in a gemm into a fragment");
    if (a.region->buffer.storage || b.region->buffer.storage || c.region->buffer.storage)
      call.fail(Code::Unsupported, {},
                "`" + call.name + "` is supported here only on tiles with no layout of their own");
  }

  blackwell::GemmOp emit(Tracer &tracer, bool pair, bool waits) const {
    mlir::Value left = tracer.emit(*a.region);
    mlir::Value right = tracer.emit(*b.region);
    mlir::Value sum = tracer.emit(*c.region);
    return blackwell::GemmOp::create(tracer.builder, tracer.here(), left, right, sum,
                                     tracer.emit(tracer.exprs.toBool(clear)), nullptr, nullptr, nullptr, a.isTransposed,
                                     b.isTransposed, pair, waits);
  }
};

void commit(Call &call, Tracer &tracer, bool pair) {
  if (!call.has("mbar"))
    return;
  auto [barriers, index] = barrierArgument(call, tracer, "mbar");
  if (!call.failure)
    blackwell::CommitOp::create(tracer.builder, tracer.here(), barriers, index, pair, pair);
}

/// Both blocks of a pair may reach a gemm, and the first starts it for the two.
void inLeader(Tracer &tracer, bool pair, Tracer::Body body) {
  if (!pair)
    return body();
  Expr *rank = tracer.bound(thread::ClusterRankOp::create(tracer.builder, tracer.here()), DType::Int32, Bounds{0, 1});
  rank->variesByBlock = true;
  tracer.guarded(tracer.exprs.apply(Operation::Equal, rank, Integer{0}), body);
}

/// Starts a pair's gemm, and has each block that gets here wait for it.
void awaitInPair(Call &call, Tracer &tracer, StringRef name, Tracer::Body start) {
  Buffer *done = allocateBarriers(call, 1);
  if (!done)
    return;
  done->adoptName((name + ".done").str());
  Expr *parity = tracer.variable("parity", DType::Int32);
  {
    mlir::OpBuilder::InsertionGuard guard(tracer.builder);
    tracer.moveToAllocations();
    tracer.store(*parity, Value::integer(0));
  }
  mlir::Value index = tracer.emit(tracer.exprs.integer(0));
  // A warp that is two phases behind would take the barrier for one that has yet to complete.
  tile::SyncOp::create(tracer.builder, tracer.here());
  inLeader(tracer, true, [&] {
    start();
    blackwell::CommitOp::create(tracer.builder, tracer.here(), done->value, index, true, true);
  });
  tile::AwaitOp::create(tracer.builder, tracer.here(), done->value, index, tracer.emit(parity));
  tracer.store(*parity, tracer.exprs.apply(Operation::Xor, parity, 1));
}

/// Into a fragment it is an ordinary gemm, which is complete at once.
Value startGemm(Call &call) {
  Region *sum = needsTmem(call) ? regionArgument(call, "C") : nullptr;
  if (!sum)
    return {};
  return sum->buffer.scope == Scope::Tmem || call.flag("use_2cta") ? gemmIntoTmem(call, false) : denseGemm(call);
}

Value startSparseGemm(Call &call) { return needsTmem(call) ? sparseGemm(call) : Value(); }

/// Makes a matrix a plain shared tile whose rows run along K.
void stageAlongK(Call &call, Tracer &tracer, Matrix &matrix, bool isAlongK, DType dtype) {
  if (matrix.scope() != Scope::Shared || matrix.region->buffer.storage || matrix.dtype() != dtype)
    stage(call, tracer, matrix, dtype);
  if (isAlongK || call.failure)
    return;
  ExprList shape = {matrix.region->extents.back(), matrix.region->extents.end()[-2]};
  Buffer *turned = allocate(call, shape, dtype, Scope::Shared);
  if (!turned)
    return;
  turned->adoptName(matrix.region->buffer.name + ".transposed");
  tracer.parallel(shape, call.python.site(), [&](ArrayRef<Expr *> at) {
    tracer.store(*tracer.exprs.load(*turned, at), elementAt(tracer, *matrix.region, {at[1], at[0]}));
  });
  matrix.region = toRegion(call.python, turned);
  matrix.isTransposed = !matrix.isTransposed;
}

Matrix scalesArgument(Call &call, StringRef parameter, Scope scope, int64_t rows) {
  Matrix scales = matrixArgument(call, parameter);
  if (call.failure)
    return scales;
  if ((scales.scope() == Scope::Tmem) != (scope == Scope::Tmem) || bitsOf(scales.dtype()) != 32) {
    call.fail(Code::Unsupported, parameter,
              llvm::Twine("scales are supported here only as 32-bit words in ") +
                  (scope == Scope::Tmem ? "tensor memory" : "shared memory or a fragment"));
    return scales;
  }
  // `T.tcgen05_cp_warpx4` may have widened the buffer.
  if (scope == Scope::Tmem && scales.region->form == Region::Form::Whole) {
    scales.columns = tile::bufferTypeOf(scales.region->buffer.value).getShape().back();
    scales.region->extents.back() = Exprs(call.python).integer(scales.columns);
  }
  int64_t columns = 4 * llvm::divideCeilSigned(rows, tmemLanes);
  if (scope == Scope::Tmem ? scales.columns < columns : scales.rows != rows)
    call.fail(Code::ShapeMismatch, parameter,
              "the scales of " + llvm::Twine(rows) + " rows take " +
                  (scope == Scope::Tmem ? std::to_string(columns) + " columns" : "as many rows") + ", but " +
                  scales.str());
  return scales;
}

int64_t granularityArgument(Call &call, StringRef parameter) {
  int64_t elements = call.integer(parameter);
  if (elements < 1 || elements > INT32_MAX / 4)
    call.mismatch(parameter, "a positive number of elements");
  return elements;
}

/// fp4 beside fp8, or under scales that fp4's instruction lacks, is widened to e4m3, which holds all its values.
void stageForMma(Call &call, Tracer &tracer, Product &product, std::array<Matrix *, 2> scales,
                 std::array<int64_t, 2> granularity) {
  bool widens = product.a.dtype() != product.b.dtype() || std::max(granularity[0], granularity[1]) > 32;
  auto dtypeFor = [&](Matrix matrix) {
    return widens && isSubByte(matrix.dtype()) ? DType::Float8E4M3 : matrix.dtype();
  };
  if (Matrix &a = product.a;
      a.scope() != Scope::Fragment || a.isTransposed || a.region->buffer.storage || a.dtype() != dtypeFor(a))
    stageAlongK(call, tracer, a, !a.isTransposed, dtypeFor(a));
  stageAlongK(call, tracer, product.b, product.b.isTransposed, dtypeFor(product.b));
  for (Matrix *words : scales)
    stageAlongK(call, tracer, *words, true, words->dtype());
}

enum class Home : uint8_t { Tmem, Registers, Either };

template <Home Where>
Value scaledGemm(Call &call) {
  Product product(call);
  for (StringRef parameter : {"k_start", "sf_a_granularity_k", "sf_b_granularity_k"})
    if (!call.has(parameter))
      call.fail(Code::BadCall, {}, "`" + call.name + "` needs an argument for `" + parameter + "`");
  if (call.failure)
    return {};
  const Gpu &gpu = call.python.gpu;
  bool isInTmem = Where == Home::Either ? product.c.scope() == Scope::Tmem : Where == Home::Tmem;
  if (!isInTmem && !gpu.hasScaledMma())
    return call.fail(Code::Unsupported, {},
                     "block scales into a fragment need sm_120 or sm_121a, and the target is " + gpu.target);
  if (isInTmem && !needsTmem(call))
    return {};
  if (product.c.scope() != (isInTmem ? Scope::Tmem : Scope::Fragment))
    return call.mismatch("C", isInTmem ? "a buffer in tensor memory" : "a fragment");
  Scope scope = isInTmem ? Scope::Tmem : Scope::Shared;
  Matrix left = scalesArgument(call, Where == Home::Tmem ? "SFA_tmem" : "SFA", scope, product.c.rows);
  Matrix right = scalesArgument(call, Where == Home::Tmem ? "SFB_tmem" : "SFB", scope, product.c.columns);
  Expr *start = indexArgument(call, "k_start");
  std::array granularity = {granularityArgument(call, "sf_a_granularity_k"),
                            granularityArgument(call, "sf_b_granularity_k")};
  StringRef order = call.has("sf_layout") ? call.string("sf_layout") : "rowmajor";
  if (order != "rowmajor" && order != "blockscaled_chunk_kmajor")
    call.mismatch("sf_layout", "'rowmajor' or 'blockscaled_chunk_kmajor'");
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  bool pair = isInTmem && pairArgument(call, *tracer, "use_2cta");
  if (bitsOf(product.a.dtype()) > 8 || !isFloat(product.a.dtype()) || product.c.dtype() != DType::Float32)
    call.fail(Code::Unsupported, {}, "block scales are supported only on fp8 and fp4 operands, into float32");
  product.check(call, pair);
  if (!isInTmem && !call.failure)
    stageForMma(call, *tracer, product, {&left, &right}, granularity);
  product.checkPlaces(call);
  if (call.failure)
    return {};
  auto emit = [&] {
    std::array scales = {tracer->emit(*left.region), tracer->emit(*right.region),
                         tracer->emit(tracer->exprs.cast(start, DType::Int32))};
    blackwell::GemmOp gemm = product.emit(*tracer, pair, Where != Home::Tmem && !pair);
    gemm.getScalesAMutable().assign(scales[0]);
    gemm.getScalesBMutable().assign(scales[1]);
    gemm.getKStartMutable().assign(scales[2]);
    gemm.setGranularityA(granularity[0]);
    gemm.setGranularityB(granularity[1]);
    gemm.setE4m3Scales(isSubByte(product.a.dtype()) && granularity[0] == 16);
    gemm.setChunked(!isInTmem && order != "rowmajor");
    if (isInTmem)
      commit(call, *tracer, pair);
  };
  if (pair && Where != Home::Tmem)
    awaitInPair(call, *tracer, product.c.region->buffer.name, emit);
  else
    inLeader(*tracer, pair, emit);
  return {};
}

constexpr StringRef denseSignature =
    "A, B, C, transpose_A=, transpose_B=, policy=, clear_accum=, *, mbar=, use_2cta=, annotations=";
constexpr StringRef scaledSignature =
    "A, B, C, SFA_tmem, SFB_tmem, transpose_A=, transpose_B=, clear_accum=, wg_wait=, mbar=, *, k_start=, "
    "sf_a_granularity_k=, sf_b_granularity_k=, use_2cta=";

const python::Builtin functions[] = {
    {"tcgen05_gemm", denseSignature, startGemm, demands},
    {"tcgen05_mma", denseSignature, startGemm, demands},
    {"tcgen05_gemm_sp",
     "A_sparse, E, B, C, transpose_A=, transpose_E=, transpose_B=, policy=, clear_accum=, annotations=",
     startSparseGemm, demands},
    {"tcgen05_gemm_blockscaled", scaledSignature, scaledGemm<Home::Tmem>, demands},
    {"tcgen05_mma_blockscaled", scaledSignature, scaledGemm<Home::Tmem>, demands},
    {"mma_gemm_blockscaled",
     "A, B, C, SFA, SFB, transpose_A=, transpose_B=, policy=, clear_accum=, *, k_start=, sf_a_granularity_k=, "
     "sf_b_granularity_k=, sf_layout=",
     scaledGemm<Home::Registers>, demands},
    {"gemm_blockscaled",
     "A, B, C, SFA, SFB, transpose_A=, transpose_B=, policy=, clear_accum=, *, k_start=, sf_a_granularity_k=, "
     "sf_b_granularity_k=, mbar=, use_2cta=, sf_layout=, annotations=",
     scaledGemm<Home::Either>, demands},
};

} // namespace

ArrayRef<python::Builtin> tmemGemmFunctions() { return functions; }

Value gemmIntoTmem(Call &call, bool waits) {
  Product product(call);
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  if (product.c.scope() != Scope::Tmem)
    return call.mismatch("C", "a buffer in tensor memory");
  bool pair = pairArgument(call, *tracer, "use_2cta");
  product.check(call, pair);
  product.checkPlaces(call);
  if (!call.failure)
    inLeader(*tracer, pair, [&] {
      product.emit(*tracer, pair, waits);
      commit(call, *tracer, pair);
    });
  return {};
}

} // namespace tw::language
