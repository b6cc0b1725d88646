// Buffers in tensor memory, the scales that are copied there, and the signals that order work on it.
#include "ir/Blackwell.h"
#include "ir/Holds.h"
#include "language/api/Blackwell.h"
#include "language/api/Copies.h"
#include "language/api/Memory.h"
#include "language/api/Operands.h"

namespace tw::language {
namespace {

using blackwell::TmemShape;
using tile::Scope;

constexpr int64_t chunkWords = 128;
constexpr int64_t chunkColumns = 4;

bool fitsCells(Call &call, tile::BufferType type) {
  int bits = bitsOf(type.getDType());
  if (type.getRank() < 2)
    call.fail(Code::ShapeMismatch, "shape", "a buffer in tensor memory has rows and columns, so at least two axes");
  else if (bits < 8 || bits > 32 || type.getDType() == DType::Bool)
    call.fail(Code::Unsupported, "dtype",
              "a buffer of " + nameOf(type.getDType()) + " in tensor memory is not supported");
  return !call.failure;
}

/// A buffer over `source`, from one of its columns on.
Buffer *overlay(Call &call, Buffer &source, const ExprList &shape, tile::BufferType type, int64_t column) {
  Tracer &tracer = *activeTracer(call.python);
  auto earlier = source.value.getDefiningOp<tile::ViewOp>();
  mlir::OpBuilder::InsertionGuard guard(tracer.builder);
  tracer.moveToAllocations();
  auto view = tile::ViewOp::create(tracer.builder, tracer.here(), type, earlier ? earlier.getSource() : source.value);
  if (int64_t start = column + blackwell::overlayColumnOf(source.value))
    view->setAttr(blackwell::columnAttr, tracer.builder.getI64IntegerAttr(start));
  return call.python.make<Buffer>(view, shape, source.lifetime);
}

Value allocateTmem(Call &call) {
  ExprList shape = shapeOf(call, call["shape"], call.nodeOf("shape"));
  DType dtype = dtypeArgument(call, "dtype");
  int64_t column = call.has("col_offset") ? call.integer("col_offset") : 0;
  Tracer *tracer = needsTmem(call) ? statementTracer(call) : nullptr;
  tile::BufferType type = tracer ? tileType(call, *tracer, shape, dtype, Scope::Tmem) : nullptr;
  if (call.failure || !fitsCells(call, type))
    return {};
  if (call.has("alloc_warp")) {
    int64_t warp = call.integer("alloc_warp");
    if (warp < 0 || warp >= tracer->launch->op.getThreads() / warpSize)
      return call.mismatch("alloc_warp", "one of the block's warps");
    tracer->launch->op->setAttr(blackwell::allocWarpAttr, tracer->builder.getI64IntegerAttr(warp));
  }
  if (!call.has("alias")) {
    if (column != 0)
      return call.fail(Code::BadCall, "col_offset", "`col_offset` counts from the buffer that `alias` names");
    Buffer *buffer = allocate(call, shape, dtype, Scope::Tmem);
    return buffer ? buffer : Value();
  }
  auto *parent = call["alias"].as<Buffer>();
  if (!parent || parent->scope != Scope::Tmem || !parent->lifetime->isOpen)
    return call.mismatch("alias", "a buffer from `T.alloc_tmem`");
  if (column < 0 || column >= tmemColumns)
    return call.mismatch("col_offset", "a column from 0 to 511");
  auto earlier = parent->value.getDefiningOp<tile::ViewOp>();
  int64_t end = blackwell::overlayColumnOf(parent->value) + column + TmemShape(type).columns;
  int64_t room = TmemShape(tile::bufferTypeOf(earlier ? earlier.getSource() : parent->value)).columns;
  if (end > room)
    return call.fail(Code::Unsupported, {},
                     "an overlay that ends at column " + llvm::Twine(end) + " of `" + parent->name + "`, which has " +
                         llvm::Twine(room) + ", is not supported");
  return call.failure ? Value() : overlay(call, *parent, shape, type, column);
}

/// Columns are freed for other buffers after their last use, and for other blocks when this one ends.
Value deallocate(Call &call) {
  auto *buffer = call["tmem"].as<Buffer>();
  return buffer && buffer->scope == Scope::Tmem ? Value() : call.mismatch("tmem", "a buffer from `T.alloc_tmem`");
}

/// One thread of each warp that gets here commits.
Value arrive(Call &call) {
  Tracer *tracer = needsTmem(call) ? tileTracer(call) : nullptr;
  if (!tracer)
    return {};
  bool both = pairArgument(call, *tracer, "arrive_2cta");
  std::pair<mlir::Value, mlir::Value> barrier = barrierArgument(call, *tracer, "mbar");
  int64_t threads = call.failure ? 0 : std::min<int64_t>(tracer->launch->op.getThreads(), maxThreadsPerBlock);
  for (int64_t first = 0; first < threads; first += warpSize)
    tracer->inThreads(first, first + warpSize, [&] {
      blackwell::CommitOp::create(tracer->builder, tracer->here(), barrier.first, barrier.second, both, both);
    });
  return {};
}

template <bool IsAfter>
Value fence(Call &call) {
  if (Tracer *tracer = needsTmem(call) ? statementTracer(call) : nullptr)
    blackwell::FenceOp::create(tracer->builder, tracer->here(), IsAfter);
  return {};
}

/// Whole chunks of words that follow one another in shared memory.
Region *scalesArgument(Call &call) {
  Region *words = tileArgument(call, "smem_src");
  if (!words)
    return nullptr;
  llvm::SmallVector<int64_t, 4> sizes = sizesOf(*words);
  size_t first = llvm::find_if(sizes, [](int64_t size) { return size != 1; }) - sizes.begin();
  bool isRun = llvm::all_of(llvm::seq(sizes.size()), [&](size_t axis) {
    return axis <= first || words->buffer.shape[axis]->index() == sizes[axis];
  });
  if (words->buffer.scope != Scope::Shared || bitsOf(words->buffer.dtype) != 32)
    call.mismatch("smem_src", "32-bit words in shared memory");
  else if (llvm::product_of(sizes) % chunkWords != 0)
    call.fail(Code::ShapeMismatch, "smem_src",
              "scales go in chunks of 128 words, but " + quoted(*words) + " is " + formatExtents(words->extents));
  else if (!isRun || words->buffer.storage)
    call.fail(Code::Unsupported, "smem_src", "scales are supported only as one run of words, with no layout");
  return call.failure ? nullptr : words;
}

/// TileLang gives no buffer fewer than 32 columns, and programs lean on that for their scales.
void makeRoom(const Buffer &scales, int64_t columns) {
  constexpr int64_t leastColumns = 32;
  auto alloc = scales.value.getDefiningOp<tile::AllocOp>();
  if (!alloc || !alloc->use_empty() || scales.shape.size() != 2 || columns > leastColumns ||
      columns <= alloc.getType().getShape().back())
    return;
  alloc.getResult().setType(tile::BufferType::get(alloc.getContext(), {alloc.getType().getShape().front(), columns},
                                                  scales.dtype, Scope::Tmem));
}

Value copyScales(Call &call) {
  Region *source = needsTmem(call) ? scalesArgument(call) : nullptr;
  Region *dest = source ? regionArgument(call, "tmem_dst") : nullptr;
  if (dest && (dest->buffer.scope != Scope::Tmem || bitsOf(dest->buffer.dtype) != 32))
    call.mismatch("tmem_dst", "32-bit words in tensor memory");
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  const Exprs &exprs = tracer->exprs;
  if (call.has("tmem_col_offset"))
    dest->offsets.back() = exprs.apply(Operation::Add, dest->offsets.back(), indexArgument(call, "tmem_col_offset"));
  int64_t columns = llvm::product_of(sizesOf(*source)) / chunkWords * chunkColumns;
  if (dest->form == Region::Form::Whole && !call.has("tmem_col_offset"))
    makeRoom(dest->buffer, columns);
  if (dest->offsets.back()->bounds.low + columns > tile::bufferTypeOf(dest->buffer.value).getShape().back())
    return call.fail(Code::ShapeMismatch, "tmem_dst",
                     "these scales take " + llvm::Twine(columns) + " columns, which run past the end of " +
                         quoted(*dest) + ": it is " + formatExtents(dest->buffer.shape));
  llvm::fill(dest->extents, exprs.integer(1));
  dest->extents.back() = exprs.integer(columns);
  dest->extents.end()[-2] = exprs.integer(std::min<Integer>(tmemLanes, dest->buffer.shape.end()[-2]->bounds.high));
  bool pair = pairArgument(call, *tracer, "use_2cta");
  if (call.failure)
    return {};
  mlir::Value from = tracer->emit(*source);
  blackwell::CopyScalesOp::create(tracer->builder, tracer->here(), from, tracer->emit(*dest), pair);
  return {};
}

Value transposeScales(Call &call) {
  Region *words = scalesArgument(call);
  if (Tracer *tracer = tileTracer(call))
    blackwell::TransposeScalesOp::create(tracer->builder, tracer->here(), tracer->emit(*words));
  return {};
}

Value deviceFunction(Call &call) {
  return call.python.make<BlockRequest>([](Tracer &tracer, Tracer::Body body) {
    if (!tracer.allowsTileOperation("T.device_func"))
      return body();
    blackwell::OutlineOp::create(tracer.builder, tracer.here());
    mlir::Operation *before = tracer.launch->lastAllocation;
    body();
    for (mlir::Operation *own = tracer.launch->lastAllocation; own != before; own = own->getPrevNode())
      own->setAttr(blackwell::ownAttr, tracer.builder.getUnitAttr());
  });
}

const python::Builtin functions[] = {
    {"alloc_tmem", "shape, dtype, *, alias=, col_offset=, alloc_warp=", allocateTmem, demands},
    {"deallocate_tmem", "tmem", deallocate, demands},
    {"tcgen05_mma_arrive", "mbar, arrive_2cta=", arrive, demands},
    {"tcgen05_commit_1sm", "mbar, lane0=", arrive, demands},
    {"tcgen05_before_thread_sync", "", fence<false>},
    {"tcgen05_after_thread_sync", "", fence<true>},
    {"tcgen05_cp_warpx4", "smem_src, tmem_dst, tmem_col_offset=, *, use_2cta=", copyScales, demands},
    {"tcgen05_sf_warp_transpose", "smem_src", transposeScales, demands},
    {"device_func", "", deviceFunction},
};

} // namespace

ArrayRef<python::Builtin> tmemFunctions() { return functions; }

bool needsTmem(Call &call) {
  if (!call.python.gpu.hasTmem())
    call.fail(Code::Unsupported, {},
              "`" + call.name + "` needs sm_100a or sm_103a, and the target is " + call.python.gpu.target);
  return call.python.gpu.hasTmem();
}

bool pairArgument(Call &call, Tracer &tracer, StringRef parameter) {
  int blocks = llvm::product_of(tracer.launch->request->cluster);
  if (call.flag(parameter) && blocks != 2)
    call.fail(Code::BadValue, parameter,
              "`" + parameter + "` needs clusters of two blocks, as from `cluster_dims=2`, but this kernel's have " +
                  llvm::Twine(blocks));
  return call.flag(parameter);
}

Value viewOfTmem(Call &call, Buffer &source, const ExprList &shape, tile::BufferType type) {
  if (!fitsCells(call, type))
    return {};
  tile::BufferType old = tile::bufferTypeOf(source.value);
  auto rowBits = [](tile::BufferType each) { return each.getShape().back() * bitsOf(each.getDType()); };
  int64_t rows = TmemShape(type).rows;
  int64_t oldRows = TmemShape(old).rows;
  if (rowBits(type) != rowBits(old) || (rows != oldRows && (rows % tmemLanes != 0 || oldRows % tmemLanes != 0)))
    return call.fail(Code::Unsupported, "shape",
                     "a view of tensor memory is supported only if each row keeps its bytes");
  return overlay(call, source, shape, type, 0);
}

void settlePair(tile::LaunchOp launch) {
  bool isPair = ir::holds(*launch, [](mlir::Operation *op) {
    return mlir::isa<blackwell::GemmOp, blackwell::CommitOp, blackwell::CopyScalesOp>(op) && op->hasAttr("pair");
  });
  if (!isPair)
    return;
  launch.walk([](blackwell::CommitOp commit) { commit.setPair(true); });
  launch.walk([](tile::TmaLoadOp load) {
    if (load.getBarriers().getDefiningOp()->hasAttr(blackwell::clusterBarrierAttr) && load.getMulticast() == 0)
      load->setAttr(blackwell::toLeaderAttr, mlir::UnitAttr::get(load.getContext()));
  });
}

} // namespace tw::language
