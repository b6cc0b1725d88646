// Chooses each gemm's instruction and grid of warps, and anchors the layouts of its operands.
#include "ir/Location.h"
#include "ir/Roles.h"
#include "ir/Scalars.h"
#include "passes/Gemms.h"
#include "passes/Obstacle.h"
#include "passes/Panels.h"
#include "passes/Rewrite.h"
#include "support/Text.h"

using namespace mlir;
using tw::ir::Int;
using tw::layout::WarpGrid;

namespace tw::passes {
namespace {

constexpr int64_t warpsPerGroup = warpGroupSize / warpSize;

bool isShared(Value region) { return tile::regionOf(region).getBufferType().getScope() == tile::Scope::Shared; }

int64_t warpsOf(tile::GemmOp gemm) { return ir::threadsOf(gemm).count / warpSize; }

/// Such as "n128k16".
std::string formatInstruction(tile::GemmOp gemm, int64_t width) {
  return llvm::formatv("n{0}k{1}", width, instructionK(gemm) * (gemm.getNibbles() ? 2 : 1));
}

bool isFloat8(DType dtype) { return isFloat(dtype) && bitsOf(dtype) == 8; }

class GemmPlanner {
public:
  GemmPlanner(tile::LaunchOp launch, PassContext &context)
      : launch_(launch), context_(context), gemms_(collect<tile::GemmOp>(launch)) {}

  void run() {
    for (tile::GemmOp gemm : gemms_)
      for (Value operand : {gemm.getA(), gemm.getB()})
        if (isShared(operand))
          conformViews(tile::regionOf(operand).getBuffer());
    for (tile::GemmOp gemm : gemms_)
      if (isValid(gemm))
        plan(gemm);
    checkInstructionsByHand();
    if (context_.failed)
      return;
    swizzleStagingTiles();
    for (tile::GemmOp gemm : gemms_) {
      absorbClear(gemm);
      limitDescriptors(gemm);
    }
  }

private:
  void checkInstructionsByHand() {
    for (const facts::Access &access : facts::accessesOf(launch_)) {
      if (!isa<tile::MmaOp, tile::LdMatrixOp>(access.op()) || access.scope == tile::Scope::Shared)
        continue;
      tile::RegionOp region = tile::regionOf(access.operand->get());
      unrollAround(region);
      if (access.scope != tile::Scope::Local && !facts::allocOf(region).getLayoutAttr())
        context_.fail(Code::Unsupported, access.op()->getLoc(),
                      llvm::formatv("`{0}` is used both as a tile and as one thread's registers, with no layout given",
                                    facts::nameOf(region)));
      else if (isa<tile::MmaOp>(access.op()) && isFloat8(region.getBufferType().getDType()) &&
               context_.gpu.capability < 89)
        context_.fail(Code::TypeMismatch, access.op()->getLoc(),
                      llvm::formatv("{0} has no tensor-core instruction for {1}; sm_89 and later do",
                                    context_.gpu.target, nameOf(region.getBufferType().getDType())));
      if (context_.failed)
        return;
    }
  }

  /// The grids that divide the tile into whole instructions, by rising number of rows.
  SmallVector<WarpGrid> gridsOf(tile::GemmOp gemm, bool wgmma) {
    SmallVector<WarpGrid> grids;
    for (int64_t rows = 1; rows <= warpsOf(gemm); ++rows) {
      int64_t columns = warpsOf(gemm) / rows;
      if (warpsOf(gemm) % rows != 0 || gemm.getM() % (16 * rows) != 0 || gemm.getN() % (8 * columns) != 0)
        continue;
      if (!wgmma || (rows % warpsPerGroup == 0 && wgmmaColumns(gemm, columns) != 0))
        grids.push_back({rows, columns});
    }
    return grids;
  }

  bool isValid(tile::GemmOp gemm) {
    auto refuse = [&](ArrayRef<Value> operands, std::string message) {
      Diagnostic &error = context_.fail(Code::GemmShape, gemm.getLoc(), std::move(message));
      for (Value operand : operands)
        error.related.push_back({ir::originOf(facts::allocOf(operand).getLoc()).range,
                                 llvm::formatv("`{0}` has the shape {1}", facts::nameOf(operand),
                                               formatShape(facts::allocOf(operand).getType().getShape()))});
      if (operands.size() < 2)
        error.related.push_back(
            {ir::originOf(launch_.getLoc()).range, "the block has " + formatCount(launch_.getThreads(), "thread")});
      return false;
    };
    int64_t perElement = gemm.getNibbles() ? 2 : 1;
    if (gemm.getK() % instructionK(gemm) != 0)
      return refuse({gemm.getA(), gemm.getB()},
                    llvm::formatv("K is {0}, but a {1}gemm on {2} needs a multiple of {3}", gemm.getK() * perElement,
                                  gemm.getMetadata() ? "sparse " : "",
                                  gemm.getNibbles() ? "4-bit integers" : nameOf(operandTypeOf(gemm)),
                                  instructionK(gemm) * perElement));
    if (!ir::threadsOf(gemm).isWholeWarps())
      return refuse({}, llvm::formatv("a gemm needs whole warps, but the block has {0} threads", launch_.getThreads()));
    if (gridsOf(gemm, false).empty())
      return refuse(gemm.getC(),
                    llvm::formatv("a tile of {0}x{1} cannot be divided among {2}: each needs a multiple of 16 rows and "
                                  "of 8 columns",
                                  gemm.getM(), gemm.getN(), formatCount(warpsOf(gemm), "warp")));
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
    auto beside = llvm::make_filter_range(
        gemms_, [&](tile::GemmOp other) { return ir::threadsOf(other) == ir::threadsOf(gemm); });
    bool asksForColumns =
        llvm::any_of(beside, [](tile::GemmOp other) { return other.getPolicy() == tile::Policy::FullCol; });
    bool hasRegisterA = llvm::any_of(beside, [](tile::GemmOp other) { return !isShared(other.getA()); });
    if (gemm.getPolicy() == tile::Policy::FullRow || ((wgmma || hasRegisterA) && !asksForColumns))
      return grids.back();
    // Each warp's tile should have the proportions, in instructions, that the whole tile has in elements.
    return *llvm::min_element(grids, [](WarpGrid left, WarpGrid right) {
      auto distance = [](WarpGrid grid) { return std::abs(double(grid.columns) / double(2 * grid.rows) - 1); };
      return distance(left) < distance(right);
    });
  }

  Panels &panelsOf(Value memory) {
    tile::AllocOp alloc = facts::allocOf(memory);
    auto [place, isNew] = panels_.try_emplace(alloc);
    if (isNew)
      place->second = possiblePanels(alloc);
    return place->second;
  }

  /// Gives a shared buffer the widest panels that it and its earlier users allow, if there are any.
  void narrowPanels(Value memory, Panels wanted = {}) {
    Panels &panels = panelsOf(memory);
    panels = panels & wanted;
    if (!panels.isEmpty())
      facts::allocOf(memory).setPanelBytes(panels.widest);
  }

  /// Along K an instruction stays within one panel, unless there is no swizzle. Along M or N it starts where one does.
  Panels panelsForWgmma(tile::GemmOp gemm, unsigned operand) {
    if (isKMajor(gemm, operand))
      return {.narrowest = gemm.getMetadata() && operand == 1 ? instructionBytes(gemm, operand) : 16};
    int64_t span = operand == 0 ? 64 : wgmmaColumns(gemm, chooseGrid(gemm, true).columns);
    Value start = tile::regionOf(gemm->getOperand(operand)).getOffsets().back();
    return {.widest =
                static_cast<int64_t>(llvm::MinAlign(span, facts_.alignmentOf(start))) * bytesOf(operandTypeOf(gemm))};
  }

  Obstacle obstacleInOperand(tile::GemmOp gemm, unsigned operand) {
    tile::RegionOp region = tile::regionOf(gemm->getOperand(operand));
    if (!isShared(region))
      return operand == 0 ? Obstacle() : Obstacle{"B is in registers", "B in shared memory would allow it."};
    StringRef name = facts::nameOf(region);
    int64_t bytes = bytesOf(operandTypeOf(gemm));
    if (bytes != 2 && !isKMajor(gemm, operand))
      return {llvm::formatv("on {0} it needs K along the rows of `{1}`", nameOf(operandTypeOf(gemm)), name),
              llvm::formatv("Keeping `{0}` as {1} would allow it.", name,
                            operand == 0 ? "(M, K), without `transpose_A`," : "(N, K), with `transpose_B=True`,")};
    if (layout::SharedLayout::widestPanelBytes(region.getBufferType().getShape(), bytes) == 0)
      return {llvm::formatv("`{0}` is not a multiple of 8 rows by 16 B", name),
              "A tile without padding would allow it; the compiler swizzles it instead."};
    if (panelsOf(region).isEmpty())
      return {llvm::formatv("`{0}` stays row-major, for the sake of a view, an address or its layout", name)};
    ValueRange offsets = region.getOffsets().take_back(2);
    int64_t startBytes = isKMajor(gemm, operand) ? instructionBytes(gemm, operand) : 16;
    if (facts_.alignmentOf(offsets[0]) < 8 || facts_.alignmentOf(offsets[1]) * bytes < startBytes)
      return {llvm::formatv("the slice of `{0}` may not start on an instruction's boundary", name),
              llvm::formatv("A slice that starts on a multiple of 8 rows and of {0} columns would allow it.",
                            startBytes / bytes)};
    Panels panels = panelsOf(region) & panelsForWgmma(gemm, operand);
    if (operand == 1 && facts::rootOf(gemm.getA()) == facts::rootOf(region))
      panels = panels & panelsForWgmma(gemm, 0);
    return {panels.isEmpty() ? llvm::formatv("no swizzle suits all the uses of `{0}`", name).str() : ""};
  }

  Obstacle obstacleToWgmma(tile::GemmOp gemm) {
    ir::ThreadRange threads = ir::threadsOf(gemm);
    if (launch_->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_wgmma"))
      return {"`tl.disable_wgmma` is set"};
    if (gemm.getNibbles() || operandTypeOf(gemm) == DType::Float64)
      return {gemm.getNibbles() ? "it has no form for 4-bit integers" : "it has no form for float64"};
    const char *wholeGroups = gemm.getM() % 64 == 0 ? "Whole warp groups of 128 threads would allow it." : "";
    if (threads.count % warpGroupSize != 0)
      return {llvm::formatv("{0} threads are not whole warp groups of 128", threads.count), wholeGroups};
    if (threads.first % warpGroupSize != 0)
      return {llvm::formatv("thread {0} does not start a warp group of 128", threads.first), wholeGroups};
    if (gemm.getM() % 64 != 0)
      return {llvm::formatv("M is {0}, not a multiple of 64", gemm.getM()),
              llvm::formatv("A tile of {0} rows would allow it.", llvm::alignTo(gemm.getM(), 64))};
    if (gridsOf(gemm, true).empty())
      return {llvm::formatv("a tile of {0}x{1} does not divide among the warp groups", gemm.getM(), gemm.getN()),
              "Each warp group needs a multiple of 64 rows and of 8 columns."};
    Obstacle obstacle = obstacleInOperand(gemm, 0);
    return obstacle.reason.empty() ? obstacleInOperand(gemm, 1) : obstacle;
  }

  /// Whether a slice is made of the same whole instructions in every warp, were its whole fragment the operand.
  bool isInstructionAligned(tile::GemmOp gemm, unsigned operand) {
    tile::RegionOp region = tile::regionOf(gemm->getOperand(operand));
    WarpGrid grid = warpGridOf(gemm);
    // Warps side by side each have a run of columns, so only all of them together make a slice.
    int64_t columns = grid.columns == 1 ? 8 : 0;
    std::array units = {operand == 1 ? instructionK(gemm) : 16 * grid.rows,
                        operand == 0 ? instructionK(gemm, 0) : columns};
    if (isTransposed(gemm, operand))
      std::swap(units[0], units[1]);
    ArrayRef<int64_t> shape = region.getBufferType().getShape();
    for (auto [unit, size, offset, extent] : llvm::zip_equal(
             units, shape.take_back(2), region.getOffsets().take_back(2), region.getExtents().take_back(2))) {
      facts::LinearForm form = facts::linearFormOf(offset);
      auto isMultiple = [&](int64_t number) { return number % unit == 0; };
      if (extent != size && (unit == 0 || !isMultiple(size) || !isMultiple(form.constant) ||
                             !llvm::all_of(llvm::make_second_range(form.terms), isMultiple)))
        return false;
    }
    return llvm::all_of(llvm::seq(shape.size()), [&](size_t axis) {
      return facts_.rangeOf(region.getOffsets()[axis]).isWithin(0, shape[axis] - region.getExtents()[axis]);
    });
  }

  /// An operand that the instructions cannot use where it lies goes through a fragment of its own.
  void anchorFragment(tile::GemmOp gemm, unsigned operand) {
    tile::RegionOp region = tile::regionOf(gemm->getOperand(operand));
    tile::AllocOp alloc = facts::allocOf(region);
    auto layoutFor = [&](ArrayRef<int64_t> shape) {
      return tile::LayoutAttr::get(gemm.getContext(), operandLayout(gemm, operand, shape));
    };
    if (alloc.getType().getDType() == operandTypeOf(gemm, operand) && isInstructionAligned(gemm, operand)) {
      tile::LayoutAttr wanted = layoutFor(alloc.getType().getShape());
      if ((!alloc.getLayoutAttr() || alloc.getLayoutAttr() == wanted) && unrollAround(region))
        return alloc.setLayoutAttr(wanted);
    }
    ir::Builder builder(gemm.getLoc(), gemm);
    tile::AllocOp own = createBuffer(builder, alloc.getName() + ".operand", region.getExtents(),
                                     operandTypeOf(gemm, operand), tile::Scope::Fragment);
    own.setLayoutAttr(layoutFor(region.getExtents()));
    Value whole = wholeOf(builder, own);
    tile::CopyOp::create(builder, region, whole, false);
    gemm->setOperand(operand, whole);
    builder.setInsertionPointAfter(gemm);
    if (operand == 2)
      tile::CopyOp::create(builder, whole, region, false);
  }

  void describe(tile::GemmOp gemm, StringRef obstacle) {
    WarpGrid grid = warpGridOf(gemm);
    StringRef operandA = isShared(gemm.getA()) ? "shared memory" : "registers";
    StringRef sparse = gemm.getMetadata() ? ".sp" : "";
    if (gemm.getWgmma())
      return context_.note(Note::Kind::Gemm, gemm.getLoc(),
                           llvm::formatv("wgmma{0} m64{1}, A from {2}", sparse,
                                         formatInstruction(gemm, wgmmaColumns(gemm, grid.columns)), operandA),
                           llvm::formatv("B is shared and M is a multiple of 64; {0}x{1} warp groups",
                                         grid.rows / warpsPerGroup, grid.columns));
    std::string why = obstacle.empty() ? (context_.gpu.target + " has no wgmma").str() : "not wgmma: " + obstacle.str();
    if (gemm->hasAttr(widenedAttr))
      why += "; the operands become float16, since its mma has no such form for fp8";
    context_.note(Note::Kind::Gemm, gemm.getLoc(),
                  llvm::formatv("mma{0} m{1}{2}, {3}x{4} warps, A from {5}", sparse,
                                operandTypeOf(gemm) == DType::Float64 ? 8 : 16, formatInstruction(gemm, 8), grid.rows,
                                grid.columns, operandA),
                  why);
  }

  void plan(tile::GemmOp gemm) {
    Obstacle obstacle = context_.gpu.hasWgmma() ? obstacleToWgmma(gemm) : Obstacle();
    bool wgmma = context_.gpu.hasWgmma() && obstacle.reason.empty();
    hintAt(gemm, Code::LostWgmma, "this gemm uses mma, not wgmma", obstacle, context_);
    bool hasFloat8Mma =
        context_.gpu.capability >= 89 && (!gemm.getMetadata() || operandTypeOf(gemm, 2) == DType::Float32);
    if (isFloat8(operandTypeOf(gemm)) && !wgmma && !hasFloat8Mma)
      gemm->setAttr(widenedAttr, UnitAttr::get(gemm.getContext()));
    WarpGrid grid = chooseGrid(gemm, wgmma);
    accumulatorGrids_.try_emplace(facts::allocOf(gemm.getC()), grid);
    gemm.setWgmma(wgmma);
    gemm.setWarps(ArrayRef{grid.rows, grid.columns});
    for (unsigned operand : {0, 1})
      if (Value region = gemm->getOperand(operand); isShared(region))
        narrowPanels(region, wgmma ? panelsForWgmma(gemm, operand) : Panels());
    for (unsigned operand : {2, 0, 1})
      if (!isShared(gemm->getOperand(operand)))
        anchorFragment(gemm, operand);
    describe(gemm, obstacle.reason);
  }

  /// Tensor-core fragments touch eight rows at once, so the tiles that they are copied through need a swizzle too.
  void swizzleStagingTiles() {
    for (const facts::Access &access : facts::accessesOf(launch_)) {
      if (access.scope != tile::Scope::Shared)
        continue;
      auto isFragment = [](const facts::Access &other) { return other.scope == tile::Scope::Fragment; };
      bool meetsFragment = isa<tile::CopyOp>(access.op()) && llvm::any_of(facts::accessesOf(access.op()), isFragment);
      if (facts::allocOf(access.root).getSwizzled() || (meetsFragment && !gemms_.empty()))
        narrowPanels(access.root);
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

  static bool isClear(Operation *op) {
    auto fill = dyn_cast_if_present<tile::FillOp>(op);
    return fill && tile::regionOf(fill.getDest()).isWhole() &&
           (matchPattern(fill.getValue(), m_PosZeroFloat()) || matchPattern(fill.getValue(), m_Zero()));
  }

  /// An accumulator that is cleared before its loop and at the end of each trip is zero whenever the gemm starts. The
  /// clearing then moves after the loop, where it is seldom needed.
  static bool absorbClearAtEnd(tile::GemmOp gemm, scf::ForOp loop) {
    Value accumulator = facts::rootOf(gemm.getC());
    Operation *last = previousAccess(loop.getBody()->getTerminator(), accumulator);
    if (!isClear(last) || !isClear(previousAccess(loop, accumulator)))
      return false;
    ir::Builder builder(last->getLoc(), gemm);
    gemm.getClearMutable().set(ir::createInt(builder, gemm.getLoc(), 1, 1));
    builder.setInsertionPointAfter(loop);
    DType dtype = facts::allocOf(accumulator).getType().getDType();
    tile::FillOp::create(builder, ir::createNumber(builder, last->getLoc(), 0, dtype), wholeOf(builder, accumulator));
    last->erase();
    return true;
  }

  /// wgmma can ignore what the accumulator holds, which replaces clearing it just before, or before its loop.
  void absorbClear(tile::GemmOp gemm) {
    if (!gemm.getWgmma() || !matchPattern(gemm.getClear(), m_Zero()) || !tile::regionOf(gemm.getC()).isWhole())
      return;
    Value accumulator = facts::rootOf(gemm.getC());
    Operation *previous = previousAccess(gemm, accumulator);
    auto loop = previous ? scf::ForOp() : dyn_cast<scf::ForOp>(gemm->getParentOp());
    if (loop && facts_.rangeOf(loop.getLowerBound()).high < facts_.rangeOf(loop.getUpperBound()).low)
      previous = previousAccess(loop, accumulator);
    if (loop && absorbClearAtEnd(gemm, loop))
      return;
    auto fill = dyn_cast_if_present<tile::FillOp>(previous);
    if (!isClear(fill))
      return;
    ir::Builder builder(gemm.getLoc(), gemm);
    gemm.getClearMutable().set(
        loop
            ? Int(builder, loop.getInductionVar()).compare(arith::CmpIPredicate::eq, Int(builder, loop.getLowerBound()))
            : ir::createInt(builder, gemm.getLoc(), 1, 1));
    fill.erase();
  }

  /// NVRTC moves descriptors out of loops. In an author's roles, which are sized to fill the registers, those that the
  /// uniform registers cannot hold then make accumulators spill.
  void limitDescriptors(tile::GemmOp gemm) {
    constexpr int64_t mostKept = 48;
    int64_t descriptors = 0;
    for (tile::GemmOp other : gemms_)
      if (other.getWgmma() && ir::threadsOf(other) == ir::threadsOf(gemm))
        descriptors += other.getK() / instructionK(other) * (isShared(other.getA()) ? 2 : 1);
    if (gemm.getWgmma() && gemm->getParentOfType<tile::RoleOp>() && descriptors > mostKept)
      gemm->setAttr(freshDescriptorsAttr, UnitAttr::get(gemm.getContext()));
  }

  tile::LaunchOp launch_;
  PassContext &context_;
  SmallVector<tile::GemmOp> gemms_;
  facts::Indices facts_;
  DenseMap<Operation *, WarpGrid> accumulatorGrids_;
  DenseMap<Operation *, Panels> panels_;
};

} // namespace

bool unrollAround(tile::RegionOp region) {
  SmallVector<scf::ForOp> loops;
  auto isUnknown = [&](Value part) {
    if (Operation *op = part.getDefiningOp())
      return !isa<arith::ArithDialect>(op->getDialect()) && !isa<tile::FloorModOp>(op);
    scf::ForOp loop = loops.emplace_back(scf::getForInductionVarOwner(part));
    constexpr uint64_t maxTrips = 64;
    return !loop || loop.getStaticTripCount().value_or(APInt::getMaxValue(64)).ugt(maxTrips) || stagesOf(loop) > 0;
  };
  if (llvm::any_of(region.getOffsets(), [&](Value offset) { return facts::dependsOn(offset, isUnknown); }))
    return false;
  for (scf::ForOp loop : loops)
    loop->setAttr(tile::unrollAttr, UnitAttr::get(loop.getContext()));
  return true;
}

int64_t wgmmaColumns(tile::GemmOp gemm, int64_t warpColumns) {
  // A producer warp may be added, unless the author has given out roles.
  int threads = static_cast<int>(gemm->getParentOfType<tile::LaunchOp>().getThreads());
  int budget = registerBudget(threads + (ir::threadsOf(gemm).count == threads ? warpSize : 0), 1);
  auto exists = [&](int64_t width) { return isFloat(operandTypeOf(gemm)) || width <= 32 || width % 16 == 0; };
  int64_t width = 256;
  while (width != 0 && (!exists(width) || gemm.getN() / warpColumns % width != 0 || wgmmaRegisters(width) > budget))
    width -= 8;
  return width;
}

layout::Layout operandLayout(tile::GemmOp gemm, unsigned operand, ArrayRef<int64_t> shape) {
  bool transposed = isTransposed(gemm, operand);
  int64_t rows = shape.take_back(2)[transposed ? 1 : 0];
  int64_t columns = shape.take_back(2)[transposed ? 0 : 1];
  int64_t bytes = bytesOf(operandTypeOf(gemm));
  WarpGrid grid = warpGridOf(gemm);
  layout::Layout matrix = operand == 2 ? layout::accumulatorLayout(rows, columns, grid)
                          : operand == 0
                              ? layout::operandALayout(rows, columns, bytes, grid)
                              : layout::operandBLayout(rows, columns, bytes, grid, instructionBytes(gemm, 1));
  SmallVector<layout::Axis, 2> axes(matrix.axes());
  if (transposed)
    std::swap(axes[0], axes[1]);
  int64_t stride = matrix.slots();
  for (int64_t size : llvm::reverse(shape.drop_back(2)))
    axes.insert(axes.begin(), {size, {layout::Digit::slot(size, std::exchange(stride, stride * size))}});
  return {axes, matrix.threads()};
}

void planGemms(tile::LaunchOp launch, PassContext &context) { GemmPlanner(launch, context).run(); }

} // namespace tw::passes
