// Chooses each gemm's instruction and grid of warps, and anchors the layouts of its operands.
#include "ir/Scalars.h"
#include "passes/Gemms.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"
#include "support/Text.h"

using namespace mlir;
using tw::ir::Int;
using tw::layout::WarpGrid;

namespace tw::passes {
namespace {

constexpr int64_t warpsPerGroup = warpGroupSize / warpSize;

bool isShared(Value region) { return tile::regionOf(region).getBufferType().getScope() == tile::Scope::Shared; }

class GemmPlanner {
public:
  GemmPlanner(tile::LaunchOp launch, PassContext &context)
      : launch_(launch), context_(context), gemms_(collect<tile::GemmOp>(launch)) {}

  void run() {
    for (tile::GemmOp gemm : gemms_)
      if (isValid(gemm))
        plan(gemm);
    if (context_.failed)
      return;
    swizzleStagingTiles();
    for (tile::GemmOp gemm : gemms_)
      absorbClear(gemm);
  }

private:
  int64_t warps() { return launch_.getThreads() / warpSize; }

  /// The grids that divide the tile into whole instructions, by rising number of rows.
  SmallVector<WarpGrid> gridsOf(tile::GemmOp gemm, bool wgmma) {
    SmallVector<WarpGrid> grids;
    for (int64_t rows = 1; rows <= warps(); ++rows) {
      int64_t columns = warps() / rows;
      if (warps() % rows != 0 || gemm.getM() % (16 * rows) != 0 || gemm.getN() % (8 * columns) != 0)
        continue;
      if (!wgmma || (rows % warpsPerGroup == 0 && wgmmaColumns(gemm, columns) != 0))
        grids.push_back({rows, columns});
    }
    return grids;
  }

  bool isValid(tile::GemmOp gemm) {
    DType dtype = operandTypeOf(gemm);
    auto refuse = [&](Code code, std::string message) {
      context_.fail(code, gemm.getLoc(), std::move(message));
      return false;
    };
    if (dtype == DType::Float64)
      return refuse(Code::Unsupported, "a gemm on float64");
    if (isFloat(dtype) && bitsOf(dtype) == 8 && context_.gpu.capability < 89)
      return refuse(Code::TypeMismatch, llvm::formatv("{0} has no tensor-core instruction for {1}; sm_89 and later do",
                                                      context_.gpu.target, nameOf(dtype)));
    if (gemm.getK() % instructionK(gemm) != 0)
      return refuse(Code::GemmShape, llvm::formatv("K is {0}, but a gemm on {1} needs a multiple of {2}", gemm.getK(),
                                                   nameOf(dtype), instructionK(gemm)));
    if (launch_.getThreads() % warpSize != 0)
      return refuse(Code::GemmShape,
                    llvm::formatv("a gemm needs whole warps, but the block has {0} threads", launch_.getThreads()));
    if (gridsOf(gemm, false).empty())
      return refuse(Code::GemmShape,
                    llvm::formatv("a {0}x{1} tile cannot be divided among {2}: each needs a multiple of 16 rows and "
                                  "of 8 columns",
                                  gemm.getM(), gemm.getN(), formatCount(warps(), "warp")));
    return true;
  }

  WarpGrid chooseGrid(tile::GemmOp gemm, bool wgmma) {
    SmallVector<WarpGrid> grids = gridsOf(gemm, wgmma);
    // An accumulator that an earlier gemm laid out stays as it is, whatever this one's policy.
    tile::AllocOp accumulator = facts::allocOf(gemm.getC());
    if (auto earlier = accumulatorGrids_.find(accumulator); earlier != accumulatorGrids_.end())
      for (WarpGrid grid : grids)
        if (grid.rows == earlier->second.rows)
          return grid;
    if (gemm.getPolicy() == tile::Policy::FullCol)
      return grids.front();
    // Whole rows make the widest wgmma, which reads the least shared memory, and let A stay in registers. Beside a
    // gemm that asks for columns, the square grid is likelier to be what the author's layouts rely on.
    bool asksForColumns =
        llvm::any_of(gemms_, [](tile::GemmOp other) { return other.getPolicy() == tile::Policy::FullCol; });
    bool hasRegisterA = llvm::any_of(gemms_, [](tile::GemmOp other) { return !isShared(other.getA()); });
    if (gemm.getPolicy() == tile::Policy::FullRow || ((wgmma || hasRegisterA) && !asksForColumns))
      return grids.back();
    // Each warp's tile should have the proportions, in instructions, that the whole tile has in elements.
    return *llvm::min_element(grids, [](WarpGrid left, WarpGrid right) {
      auto distance = [](WarpGrid grid) { return std::abs(double(grid.columns) / double(2 * grid.rows) - 1); };
      return distance(left) < distance(right);
    });
  }

  std::string obstacleInOperand(tile::GemmOp gemm, unsigned operand) {
    tile::RegionOp region = tile::regionOf(gemm->getOperand(operand));
    if (!isShared(region))
      return operand == 0 ? "" : "B is in registers";
    StringRef name = facts::nameOf(region);
    int64_t bytes = bytesOf(operandTypeOf(gemm));
    if (bytes != 2 && !isKMajor(gemm, operand))
      return llvm::formatv("on {0} it needs K along the rows of `{1}`", nameOf(operandTypeOf(gemm)), name);
    if (facts::hasViews(facts::allocOf(region)))
      return llvm::formatv("`{0}` has a view, so it stays row-major", name);
    if (layout::SharedLayout::widestPanelBytes(region.getBufferType().getShape(), bytes) == 0)
      return llvm::formatv("`{0}` is not a multiple of 8 rows by 16 B", name);
    ValueRange offsets = region.getOffsets().take_back(2);
    if (facts_.alignmentOf(offsets[0]) < 8 ||
        facts_.alignmentOf(offsets[1]) * bytes < (isKMajor(gemm, operand) ? layout::instructionKBytes : 16))
      return llvm::formatv("the slice of `{0}` may not start on an instruction's boundary", name);
    return "";
  }

  std::string obstacleToWgmma(tile::GemmOp gemm) {
    if (launch_->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_wgmma"))
      return "`tl.disable_wgmma` is set";
    if (warps() % warpsPerGroup != 0)
      return llvm::formatv("{0} threads are not whole warp groups of 128", launch_.getThreads());
    if (gemm.getM() % 64 != 0)
      return llvm::formatv("M is {0}, not a multiple of 64", gemm.getM());
    if (gridsOf(gemm, true).empty())
      return llvm::formatv("a {0}x{1} tile does not divide among the warp groups", gemm.getM(), gemm.getN());
    std::string obstacle = obstacleInOperand(gemm, 0);
    return obstacle.empty() ? obstacleInOperand(gemm, 1) : obstacle;
  }

  /// Gives a shared buffer the widest panels, up to `limitBytes`, that it and its earlier users allow.
  void narrowPanels(tile::AllocOp alloc, int64_t limitBytes = 128) {
    tile::BufferType type = alloc.getType();
    int64_t widest = layout::SharedLayout::widestPanelBytes(type.getShape(), bytesOf(type.getDType()));
    if (widest != 0 && !facts::hasViews(alloc))
      alloc.setPanelBytes(std::min({widest, limitBytes, static_cast<int64_t>(alloc.getPanelBytes().value_or(128))}));
  }

  void anchorShared(tile::GemmOp gemm, unsigned operand) {
    tile::RegionOp region = tile::regionOf(gemm->getOperand(operand));
    if (!gemm.getWgmma() || isKMajor(gemm, operand))
      return narrowPanels(facts::allocOf(region));
    // Along M or N, each instruction must start where a panel does.
    int64_t span = operand == 0 ? 64 : wgmmaColumns(gemm, warpGridOf(gemm).columns);
    auto elements = static_cast<int64_t>(llvm::MinAlign(span, facts_.alignmentOf(region.getOffsets().back())));
    narrowPanels(facts::allocOf(region), elements * bytesOf(operandTypeOf(gemm)));
  }

  /// A slice, or a fragment that is already laid out otherwise, goes through a fragment of its own.
  void anchorFragment(tile::GemmOp gemm, unsigned operand) {
    tile::RegionOp region = tile::regionOf(gemm->getOperand(operand));
    tile::AllocOp alloc = facts::allocOf(region);
    auto wanted = tile::LayoutAttr::get(gemm.getContext(), operandLayout(gemm, operand, region.getExtents()));
    if (region.isWhole() && (!alloc.getLayoutAttr() || alloc.getLayoutAttr() == wanted))
      return alloc.setLayoutAttr(wanted);
    ir::Builder builder(gemm.getLoc(), gemm);
    tile::AllocOp own = createBuffer(builder, alloc.getName() + ".operand", region.getExtents(),
                                     alloc.getType().getDType(), tile::Scope::Fragment);
    own.setLayoutAttr(wanted);
    Value whole = wholeOf(builder, own);
    tile::CopyOp::create(builder, region, whole, false);
    gemm->setOperand(operand, whole);
    builder.setInsertionPointAfter(gemm);
    if (operand == 2)
      tile::CopyOp::create(builder, whole, region, false);
  }

  void plan(tile::GemmOp gemm) {
    std::string obstacle = context_.gpu.hasWgmma() ? obstacleToWgmma(gemm) : "";
    bool wgmma = context_.gpu.hasWgmma() && obstacle.empty();
    WarpGrid grid = chooseGrid(gemm, wgmma);
    accumulatorGrids_.try_emplace(facts::allocOf(gemm.getC()), grid);
    gemm.setWgmma(wgmma);
    gemm.setWarps(ArrayRef{grid.rows, grid.columns});
    for (unsigned operand : {2, 0, 1})
      isShared(gemm->getOperand(operand)) ? anchorShared(gemm, operand) : anchorFragment(gemm, operand);

    StringRef operandA = isShared(gemm.getA()) ? "shared memory" : "registers";
    if (wgmma)
      return context_.note(Note::Kind::Gemm, gemm.getLoc(),
                           llvm::formatv("wgmma m64n{0}k{1}, A from {2}", wgmmaColumns(gemm, grid.columns),
                                         instructionK(gemm), operandA),
                           llvm::formatv("B is shared and M is a multiple of 64; {0}x{1} warp groups",
                                         grid.rows / warpsPerGroup, grid.columns));
    context_.note(Note::Kind::Gemm, gemm.getLoc(),
                  llvm::formatv("mma m16n8k{0}, {1}x{2} warps, A from {3}", instructionK(gemm), grid.rows, grid.columns,
                                operandA),
                  obstacle.empty() ? (context_.gpu.target + " has no wgmma").str() : "not wgmma: " + obstacle);
  }

  /// Tensor-core fragments touch eight rows at once, so the tiles that they are copied through need a swizzle too.
  void swizzleStagingTiles() {
    for (const facts::Access &access : facts::accessesOf(launch_)) {
      if (access.scope != tile::Scope::Shared)
        continue;
      auto isFragment = [](const facts::Access &other) { return other.scope == tile::Scope::Fragment; };
      bool meetsFragment = isa<tile::CopyOp>(access.op()) && llvm::any_of(facts::accessesOf(access.op()), isFragment);
      if (facts::allocOf(access.root).getSwizzled() || (meetsFragment && !gemms_.empty()))
        narrowPanels(facts::allocOf(access.root));
    }
  }

  /// The op before `op` in its block that last touches `root`, or null.
  static Operation *previousAccess(Operation *op, Value root) {
    auto touches = [&](const facts::Access &access) { return access.root == root; };
    for (op = op->getPrevNode(); op; op = op->getPrevNode())
      if (llvm::any_of(facts::accessesOf(op), touches))
        return op;
    return nullptr;
  }

  /// wgmma can ignore what the accumulator holds, which replaces clearing it just before, or before its loop.
  void absorbClear(tile::GemmOp gemm) {
    if (!gemm.getWgmma() || !matchPattern(gemm.getClear(), m_Zero()))
      return;
    Value accumulator = facts::rootOf(gemm.getC());
    Operation *previous = previousAccess(gemm, accumulator);
    auto loop = previous ? scf::ForOp() : dyn_cast<scf::ForOp>(gemm->getParentOp());
    if (loop && facts_.rangeOf(loop.getLowerBound()).high < facts_.rangeOf(loop.getUpperBound()).low)
      previous = previousAccess(loop, accumulator);
    auto fill = dyn_cast_if_present<tile::FillOp>(previous);
    if (!fill || !tile::regionOf(fill.getDest()).isWhole() ||
        !(matchPattern(fill.getValue(), m_PosZeroFloat()) || matchPattern(fill.getValue(), m_Zero())))
      return;
    ir::Builder builder(gemm.getLoc(), gemm);
    gemm.getClearMutable().set(
        loop
            ? Int(builder, loop.getInductionVar()).compare(arith::CmpIPredicate::eq, Int(builder, loop.getLowerBound()))
            : ir::createInt(builder, gemm.getLoc(), 1, 1));
    fill.erase();
  }

  tile::LaunchOp launch_;
  PassContext &context_;
  SmallVector<tile::GemmOp> gemms_;
  facts::Indices facts_;
  DenseMap<Operation *, WarpGrid> accumulatorGrids_;
};

} // namespace

int64_t wgmmaColumns(tile::GemmOp gemm, int64_t warpColumns) {
  int budget = registerBudget(static_cast<int>(gemm->getParentOfType<tile::LaunchOp>().getThreads()) + warpSize, 1);
  int64_t step = isFloat(operandTypeOf(gemm)) ? 8 : 16;
  int64_t width = 256;
  while (width != 0 && (gemm.getN() / warpColumns % width != 0 || wgmmaRegisters(width) > budget))
    width -= step;
  return width;
}

layout::Layout operandLayout(tile::GemmOp gemm, unsigned operand, ArrayRef<int64_t> shape) {
  bool transposed = isTransposed(gemm, operand);
  SmallVector<int> picks(shape.size() - 2, -1);
  picks.append({transposed ? 1 : 0, transposed ? 0 : 1});
  int64_t rows = shape.take_back(2)[transposed ? 1 : 0];
  int64_t columns = shape.take_back(2)[transposed ? 0 : 1];
  int64_t bytes = bytesOf(operandTypeOf(gemm));
  if (operand == 0)
    return layout::operandALayout(rows, columns, bytes, warpGridOf(gemm)).project(picks);
  if (operand == 1)
    return layout::operandBLayout(rows, columns, bytes, warpGridOf(gemm)).project(picks);
  return layout::accumulatorLayout(rows, columns, warpGridOf(gemm)).project(picks);
}

void planGemms(tile::LaunchOp launch, PassContext &context) { GemmPlanner(launch, context).run(); }

} // namespace tw::passes
