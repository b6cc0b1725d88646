// Turns copies and fills of tensor memory into moves to and from fragments that suit the instructions, and adds the
// shared words that lowering needs.
#include "passes/Gemms.h"
#include "passes/Rewrite.h"
#include "passes/blackwell/Gaps.h"
#include "passes/blackwell/Passes.h"
#include "passes/blackwell/Tmem.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// What a thread holds at once of a tile that only passes through its registers.
constexpr int64_t sliceColumns = 64;

size_t lastWideAxis(tile::RegionOp region) {
  size_t axis = region.getExtents().size() - 1;
  while (axis > 0 && region.getExtents()[axis] == 1)
    --axis;
  return axis;
}

size_t firstWideAxis(tile::RegionOp region) {
  return llvm::find_if(region.getExtents(), [](int64_t extent) { return extent != 1; }) - region.getExtents().begin();
}

class MoveExpander {
public:
  MoveExpander(const facts::Access &access, PassContext &context)
      : op_(access.op()), isLoad_(access.reads), tmem_(tile::regionOf(access.operand->get())), context_(context),
        builder_(op_->getLoc(), op_), spread_(*Spread::of(tmem_, ir::threadsOf(op_))) {}

  void run() {
    expand(tmem_, isa<tile::CopyOp>(op_) ? tile::regionOf(op_->getOperand(isLoad_ ? 1 : 0)) : nullptr);
    op_->erase();
  }

private:
  /// `other` is null for a fill.
  void expand(tile::RegionOp tmem, tile::RegionOp other) {
    if (size_t axis = firstWideAxis(tmem); axis + 2 < tmem.getExtents().size()) {
      for (int64_t index = 0; index < tmem.getExtents()[axis]; ++index)
        expand(part(tmem, axis, index, 1), other ? part(other, firstWideAxis(other), index, 1) : nullptr);
      return;
    }
    bool isFragment = other && other.getBufferType().getScope() == tile::Scope::Fragment;
    int64_t columns = tmem.getExtents().back();
    bool isPartOfFold = spread_.folds != 1 && columns != tmem.getBufferType().getShape().back();
    bool isAnchored = isFragment && !isPartOfFold && anchor(other, tmem);
    if (isAnchored && other.getBufferType().getDType() == tmem.getBufferType().getDType())
      return move(tmem, other);
    if (spread_.folds != 1)
      return moveThroughOwn(tmem, other);
    int64_t unit = spread_.columnUnit() * spread_.columnGroups;
    bool staysWhole = isFragment && (!isAnchored || spread_.columnGroups != 1);
    int64_t width = staysWhole ? columns : std::min(columns, sliceColumns * spread_.columnGroups);
    while (columns % width != 0)
      width -= unit;
    auto moveSlice = [&](Int index) {
      moveThroughOwn(partOf(builder_, tmem, tmem.getExtents().size() - 1, index * width, width),
                     other && width != columns ? partOf(builder_, other, lastWideAxis(other), index * width, width)
                                               : other);
    };
    // Either way no barrier goes between the slices: those of a tile are seen to be disjoint, and a repeated store to a
    // tensor is taken to move on.
    if (other && other.getBufferType().getScope() == tile::Scope::Global)
      return ir::createUnrolled(builder_, columns / width, moveSlice);
    for (int64_t index = 0; index < columns / width; ++index)
      moveSlice(Int(builder_, index));
    // NVRTC would put the rounding off until each slice is used, and hold them all at their full width.
    if (isAnchored && isLoad_ && width != columns && other.isWhole())
      tile::GemmFenceOp::create(builder_, other);
  }

  tile::RegionOp part(tile::RegionOp region, size_t axis, int64_t start, int64_t extent) {
    return partOf(builder_, region, axis, Int(builder_, start), extent);
  }

  tile::LayoutAttr layoutFor(ArrayRef<int64_t> shape) {
    return tile::LayoutAttr::get(builder_.getContext(), spread_.layoutFor(shape));
  }

  /// Gives the fragment the instructions' layout, if they can then use the region where it lies, once converted.
  bool anchor(tile::RegionOp region, tile::RegionOp tmem) {
    tile::AllocOp fragment = facts::allocOf(region);
    ArrayRef<int64_t> shape = fragment.getType().getShape();
    ArrayRef<int64_t> extents = tmem.getExtents().take_back(2);
    if (shape.size() < 2 || region.getExtents().take_back(2) != extents || shape.take_back(2)[0] != extents[0])
      return false;
    facts::Indices facts;
    if (shape.back() != extents[1] &&
        (spread_.columnGroups != 1 || spread_.folds != 1 || shape.back() % spread_.columnUnit() != 0 ||
         facts.alignmentOf(region.getOffsets().back()) < spread_.columnUnit()))
      return false;
    for (auto [offset, extent, size] : llvm::zip_equal(region.getOffsets(), region.getExtents(), shape))
      if (!facts.rangeOf(offset).isWithin(0, size - extent))
        return false;
    if ((fragment.getLayoutAttr() && fragment.getLayoutAttr() != layoutFor(shape)) || !unrollAround(region))
      return false;
    fragment.setLayoutAttr(layoutFor(shape));
    return true;
  }

  /// A slice of a folded accumulator lies in only some of the threads, so they all move its whole rows.
  void moveThroughOwn(tile::RegionOp slice, tile::RegionOp other) {
    int64_t columns = slice.getExtents().back();
    int64_t width = spread_.folds == 1 ? columns : slice.getBufferType().getShape().back();
    std::array shape = {slice.getExtents().take_back(2)[0], width};
    tile::AllocOp own = createBuffer(builder_, facts::nameOf(slice) + ".held", shape, slice.getBufferType().getDType(),
                                     tile::Scope::Fragment);
    own.setLayoutAttr(layoutFor(shape));
    tile::RegionOp whole = tile::regionOf(wholeOf(builder_, own));
    tile::RegionOp tmem = slice;
    tile::RegionOp held = whole;
    if (width != columns) {
      SmallVector<Value> offsets(slice.getOffsets());
      SmallVector<int64_t> extents(slice.getExtents());
      held = partOf(builder_, whole, 1, Int(builder_, offsets.back()), columns);
      offsets.back() = Int(builder_, 0);
      extents.back() = width;
      tmem = tile::RegionOp::create(builder_, slice.getBuffer(), offsets, extents);
    }
    if (isLoad_)
      move(tmem, whole);
    else if (width != columns)
      blackwell::MoveOp::create(builder_, tmem, whole);
    if (other)
      tile::CopyOp::create(builder_, isLoad_ ? held : other, isLoad_ ? other : held, false);
    else
      tile::FillOp::create(builder_, cast<tile::FillOp>(op_).getValue(), held);
    if (!isLoad_)
      move(tmem, whole);
  }

  void move(tile::RegionOp tmem, tile::RegionOp registers) {
    blackwell::MoveOp::create(builder_, isLoad_ ? tmem : registers, isLoad_ ? registers : tmem);
    if (op_->hasAttr(attrs::why))
      context_.note(Note::Kind::Copy, op_->getLoc(),
                    llvm::formatv("tcgen05.{0} {1}.x{2}", isLoad_ ? "ld" : "st", spread_.instructionShape(),
                                  spread_.repeatsFor(tmem.getExtents().back(), op_->getParentOfType<tile::LaunchOp>())),
                    llvm::formatv("threads {0} to {1}; each warp moves its own quarter of the lanes",
                                  spread_.threads.first, spread_.threads.end() - 1));
  }

  Operation *op_;
  bool isLoad_;
  tile::RegionOp tmem_;
  PassContext &context_;
  ir::Builder builder_;
  Spread spread_;
};

/// Each range of threads that waits for its own gemms gets an mbarrier.
void addGemmBarriers(ir::Builder &builder, tile::LaunchOp launch) {
  SmallVector<ir::ThreadRange> ranges;
  for (blackwell::GemmOp gemm : collect<blackwell::GemmOp>(launch)) {
    if (!gemm.getWaits())
      continue;
    if (!llvm::is_contained(ranges, ir::threadsOf(gemm)))
      ranges.push_back(ir::threadsOf(gemm));
    gemm->setAttr(attrs::gemmBarrier,
                  builder.getI64IntegerAttr(llvm::find(ranges, ir::threadsOf(gemm)) - ranges.begin()));
  }
  if (ranges.empty())
    return;
  tile::AllocOp barriers = createBuffer(builder, "gemms.done", std::ssize(ranges), DType::Int64, tile::Scope::Shared);
  barriers.setArrivals(SmallVector<int32_t>(ranges.size(), 1));
  barriers->setAttr(attrs::gemmBarrier, builder.getUnitAttr());
}

} // namespace

void expandTmem(tile::LaunchOp launch, PassContext &context) {
  if (!context.gpu.hasTmem() || tmemAccessesOf(launch).empty())
    return;
  expandCopiesWithGaps(launch);
  for (const facts::Access &access : tmemAccessesOf(launch)) {
    if (!isa<tile::CopyOp, tile::FillOp>(access.op()))
      continue;
    // A copy may since have followed its fragment into a narrower role.
    ir::ThreadRange threads = ir::threadsOf(access.op());
    if (Spread::of(tile::regionOf(access.operand->get()), threads).value_or(Spread()).threads != threads)
      return (void)context.fail(
          Code::Unsupported, access.op()->getLoc(),
          llvm::formatv("this fragment belongs to threads {0} to {1}, whose lanes are not these rows of `{2}`",
                        threads.first, threads.end() - 1, facts::nameOf(access.operand->get())));
    MoveExpander(access, context).run();
  }
  ir::Builder builder(launch.getLoc(), launch.getBody(), launch.getBody()->begin());
  addGemmBarriers(builder, launch);
  createBuffer(builder, "tmem.address", 1, DType::Int32, tile::Scope::Shared)
      ->setAttr(attrs::tmemAddress, builder.getUnitAttr());
}

} // namespace tw::passes
