// Splits each block-scaled gemm of sm_120 into steps along K, whose operands are copied to registers.
#include "ir/Scalars.h"
#include "layout/Matrix.h"
#include "passes/Rewrite.h"
#include "passes/blackwell/Instructions.h"
#include "passes/blackwell/Passes.h"
#include "passes/blackwell/Tmem.h"

using namespace mlir;
using tw::ir::Int;
using tw::layout::WarpGrid;

namespace tw::passes {
namespace {

constexpr int64_t depth = layout::instructionKBytes;

/// The grid whose warps load the least, if any divides the tile into whole instructions.
std::optional<WarpGrid> chooseGrid(blackwell::GemmOp gemm) {
  int64_t warps = ir::threadsOf(gemm).count / warpSize;
  auto loadsOf = [&](WarpGrid grid) { return gemm.getM() / grid.rows + gemm.getN() / grid.columns; };
  std::optional<WarpGrid> best;
  for (int64_t rows = 1; rows <= warps; ++rows)
    if (WarpGrid grid{rows, warps / rows}; warps % rows == 0 && gemm.getM() % (16 * rows) == 0 &&
                                           gemm.getN() % (8 * grid.columns) == 0 &&
                                           (!best || loadsOf(grid) < loadsOf(*best)))
      best = grid;
  return best;
}

Obstacle obstacleTo(blackwell::GemmOp gemm) {
  if (gemm.getChunked() && (gemm.getM() % 32 != 0 || gemm.getN() % 32 != 0))
    return {"scales in chunks need M and N to be multiples of 32"};
  return obstacleToScales(gemm);
}

Value createFragment(ir::Builder &builder, const Twine &name, DType dtype, const layout::Layout &layout) {
  tile::AllocOp fragment = createBuffer(builder, name, layout.shape(), dtype, tile::Scope::Fragment);
  fragment.setLayoutAttr(tile::LayoutAttr::get(builder.getContext(), layout));
  return wholeOf(builder, fragment);
}

Value holdOperand(ir::Builder &builder, Value operand, Int step, const layout::Layout &layout) {
  tile::RegionOp region = tile::regionOf(operand);
  Value held = createFragment(builder, facts::nameOf(operand) + ".held", region.getBufferType().getDType(), layout);
  tile::CopyOp::create(builder, partOf(builder, region, region.getExtents().size() - 1, step * depth, depth), held,
                       false);
  return held;
}

void expand(blackwell::GemmOp gemm, WarpGrid grid) {
  ir::Builder builder(gemm.getLoc(), gemm);
  layout::Layout wanted = layout::accumulatorLayout(gemm.getM(), gemm.getN(), grid);
  tile::AllocOp accumulator = facts::allocOf(gemm.getC());
  Value sum = gemm.getC();
  if (accumulator.getType().getRank() == 2 && tile::regionOf(sum).isWhole() &&
      (!accumulator.getLayoutAttr() || accumulator.getLayoutAttr().getValue() == wanted)) {
    accumulator.setLayoutAttr(tile::LayoutAttr::get(gemm.getContext(), wanted));
  } else {
    sum = createFragment(builder, accumulator.getName() + ".operand", DType::Float32, wanted);
    tile::CopyOp::create(builder, gemm.getC(), sum, false);
  }
  if (!matchPattern(gemm.getClear(), m_Zero()))
    ir::createIf(builder, gemm.getClear(), [&] {
      tile::FillOp::create(builder, ir::createNumber(builder, gemm.getLoc(), 0, DType::Float32), sum);
    });
  if (tile::AllocOp left = facts::allocOf(gemm.getA()); left.getType().getScope() == tile::Scope::Fragment &&
                                                        left.getType().getRank() == 2 &&
                                                        tile::regionOf(gemm.getA()).isWhole() && !left.getLayoutAttr())
    left.setLayoutAttr(
        tile::LayoutAttr::get(gemm.getContext(), layout::operandALayout(gemm.getM(), gemm.getK(), 1, grid)));
  layout::Layout right = layout::operandBLayout(depth, gemm.getN(), 1, grid, depth);
  ir::createUnrolled(builder, gemm.getK() / depth, [&](Int step) {
    Value a = holdOperand(builder, gemm.getA(), step, layout::operandALayout(gemm.getM(), depth, 1, grid));
    Value b = holdOperand(builder, gemm.getB(), step, right.project({1, 0}));
    Value k = Int(builder, gemm.getKStart()) + step * (gemm.getNibbles() ? 2 * depth : depth);
    blackwell::ScaledStepOp::create(builder, a, b, sum, gemm.getScalesA(), gemm.getScalesB(), k,
                                    ArrayRef{grid.rows, grid.columns}, gemm.getGranularityA(), gemm.getGranularityB(),
                                    gemm.getE4m3Scales(), gemm.getChunked(), gemm.getNibbles());
  });
  if (sum != gemm.getC())
    tile::CopyOp::create(builder, sum, gemm.getC(), false);
  for (Value operand : {gemm.getA(), gemm.getB()})
    if (Panels panels = possiblePanels(facts::allocOf(operand));
        !panels.isEmpty() && typeOfMemory(operand).getScope() == tile::Scope::Shared)
      facts::allocOf(operand).setPanelBytes(panels.widest);
  gemm.erase();
}

} // namespace

void expandScaledGemms(tile::LaunchOp launch, PassContext &context) {
  if (!context.gpu.hasScaledMma())
    return;
  for (blackwell::GemmOp gemm : collect<blackwell::GemmOp>(launch)) {
    int64_t perElement = gemm.getNibbles() ? 2 : 1;
    std::optional<WarpGrid> grid = chooseGrid(gemm);
    if (gemm.getK() % depth != 0)
      context.fail(Code::GemmShape, gemm.getLoc(),
                   llvm::formatv("K is {0}, but a gemm with block scales on {1} needs a multiple of {2}",
                                 gemm.getK() * perElement, gemm.getNibbles() ? "fp4" : "fp8", depth * perElement));
    else if (!grid || !ir::threadsOf(gemm).isWholeWarps())
      context.fail(Code::GemmShape, gemm.getLoc(),
                   llvm::formatv("a tile of {0}x{1} cannot be divided among {2} threads: each warp needs a multiple of "
                                 "16 rows and of 8 columns",
                                 gemm.getM(), gemm.getN(), ir::threadsOf(gemm).count));
    else if (Obstacle obstacle = obstacleTo(gemm); !obstacle.reason.empty())
      context.fail(Code::Unsupported, gemm.getLoc(), "block-scaled mma cannot do this gemm: " + obstacle.reason);
    if (context.failed)
      return;
    context.note(
        Note::Kind::Gemm, gemm.getLoc(),
        llvm::formatv("mma m16n8k{0} with block scales, {1}x{2} warps", depth * perElement, grid->rows, grid->columns),
        gemm.getE4m3Scales() ? "the scales are ue4m3" : "the scales are ue8m0");
    expand(gemm, *grid);
  }
}

} // namespace tw::passes
