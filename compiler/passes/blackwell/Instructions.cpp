#include "passes/blackwell/Instructions.h"

#include "facts/Indices.h"
#include "layout/Matrix.h"
#include "layout/SharedLayout.h"
#include "passes/blackwell/Tmem.h"

using namespace mlir;

namespace tw::passes {
namespace {

constexpr int64_t mostColumns = 256;

DType dtypeOf(Value region) { return typeOfMemory(region).getDType(); }

StringRef kindOf(blackwell::GemmOp gemm) {
  DType dtype = dtypeOf(gemm.getA());
  if (gemm.getScalesA())
    return gemm.getNibbles() ? "mxf4nvf4" : "mxf8f6f4";
  if (!isFloat(dtype))
    return "i8";
  return bytesOf(dtype) == 1 ? "f8f6f4" : bitsOf(dtype) == 16 ? "f16" : "tf32";
}

/// Each kind numbers its own types.
uint32_t codeOf(DType dtype) {
  if (dtype == DType::Float32 || dtype == DType::TFloat32)
    return 2;
  if (dtype == DType::Float4E2M1)
    return 5;
  return llvm::is_contained({DType::BFloat16, DType::Float8E5M2, DType::Int8}, dtype) ? 1 : 0;
}

} // namespace

int64_t scaleVectorOf(bool isFp4, bool hasE4m3Scales) { return !isFp4 ? 1 : hasE4m3Scales ? 4 : 2; }

Obstacle obstacleToScales(blackwell::GemmOp gemm) {
  int64_t depth = layout::instructionKBytes * (gemm.getNibbles() ? 2 : 1);
  int64_t block = depth / scaleVectorOf(gemm.getNibbles(), gemm.getE4m3Scales());
  for (int64_t granularity : {gemm.getGranularityA(), gemm.getGranularityB()})
    if (gemm.getNibbles() ? granularity != block : granularity % block != 0)
      return {gemm.getNibbles() ? "fp4 takes a scale for each 16 elements of both operands, or for multiples of 32"
                                : "a scale is for a multiple of 32 elements, or for 16 of two fp4 operands"};
  if (facts::Indices().alignmentOf(gemm.getKStart()) < depth)
    return {llvm::formatv("`k_start` may not be a multiple of {0}", depth)};
  return {};
}

Tcgen05Mma::Tcgen05Mma(blackwell::GemmOp gemm)
    : gemm(gemm), blocks(gemm.getPair() ? 2 : 1), rows(std::min<int64_t>(gemm.getM(), tmemLanes)), columns(mostColumns),
      depth(layout::instructionKBytes / bytesOf(dtypeOf(gemm.getA()))), kind(kindOf(gemm)),
      folds(blackwell::foldsOf(facts::allocOf(gemm.getC()))) {
  if (gemm.getScalesA())
    scaleVector = scaleVectorOf(gemm.getNibbles(), gemm.getE4m3Scales());
  if (folds != 1) {
    rows = tmemLanes / folds;
    columns = foldedWidthOf(facts::allocOf(gemm.getC()));
  }
  auto serves = [&] {
    bool exists = columns % columnStep() == 0;
    // Each block of a pair has one run of B, and scales come in runs of 128 columns.
    bool mayRepeat = blocks == 1 && (scaleVector == 0 || columns % tmemLanes == 0);
    return exists && (mayRepeat ? gemm.getN() % columns == 0 : gemm.getN() == columns);
  };
  while (columns != 0 && !serves())
    columns -= 8;
}

int64_t Tcgen05Mma::columnStep() const {
  bool isWide = kind == "i8" || (isInTmem(gemm.getA()) && rows == tmemLanes) ||
                (bytesOf(dtypeOf(gemm.getB())) == 1 && !isKMajor(1));
  return (isWide ? 16 : 8) * blocks;
}

bool Tcgen05Mma::isKMajor(unsigned operand) const {
  return operand == 0 ? !gemm.getTransposeA() : gemm.getTransposeB();
}

Panels Tcgen05Mma::panelsFor(unsigned operand) const {
  if (isKMajor(operand))
    return {};
  Value start = tile::regionOf(gemm->getOperand(operand)).getOffsets().back();
  auto span = llvm::MinAlign(operand == 0 ? rows : columns / blocks, facts::Indices().alignmentOf(start));
  return {.widest = static_cast<int64_t>(span) * bytesOf(dtypeOf(gemm.getA()))};
}

Obstacle Tcgen05Mma::obstacleInTmem(Value operand) const {
  tile::RegionOp region = tile::regionOf(operand);
  facts::Indices facts;
  int64_t all = blackwell::TmemShape(region.getBufferType()).rows;
  if (folds != 1)
    return {facts.alignmentOf(region.getOffsets().take_back(2)[0]) >= rows &&
                    region.getExtents().back() == region.getBufferType().getShape().back()
                ? ""
                : llvm::formatv("its accumulator must be whole rows of `{0}`, from a multiple of {1} on",
                                facts::nameOf(operand), rows)
                      .str()};
  if ((rows < tmemLanes && all != rows) || facts.alignmentOf(region.getOffsets().take_back(2)[0]) < tmemLanes)
    return {
        llvm::formatv("the rows of `{0}` here are neither all of 64 nor whole runs of 128", facts::nameOf(operand))};
  int64_t unit = layout::instructionKBytes / bytesOf(dtypeOf(operand));
  if (facts.alignmentOf(region.getOffsets().back()) < unit)
    return {
        llvm::formatv("the slice of `{0}` may not start on a multiple of {1} columns", facts::nameOf(operand), unit)};
  return {};
}

Obstacle Tcgen05Mma::obstacleInShared(unsigned operand) const {
  tile::RegionOp region = tile::regionOf(gemm->getOperand(operand));
  StringRef name = facts::nameOf(region);
  int64_t bytes = bytesOf(dtypeOf(region));
  if (!isKMajor(operand) && bytes == 4)
    return {llvm::formatv("on {0} it needs K along the rows of `{1}`", nameOf(dtypeOf(region)), name)};
  if (layout::SharedLayout::widestPanelBytes(region.getBufferType().getShape(), bytes) == 0)
    return {llvm::formatv("`{0}` is not a multiple of 8 rows by 16 B", name)};
  Panels panels = possiblePanels(facts::allocOf(region));
  if (panels.isEmpty())
    return {llvm::formatv("`{0}` stays row-major, for the sake of a view, an address or its layout", name)};
  facts::Indices facts;
  ValueRange offsets = region.getOffsets().take_back(2);
  int64_t startBytes = isKMajor(operand) ? layout::instructionKBytes : 16;
  if (facts.alignmentOf(offsets[0]) < 8 || facts.alignmentOf(offsets[1]) * bytes < startBytes)
    return {llvm::formatv("the slice of `{0}` may not start on a multiple of 8 rows and of {1} B", name, startBytes)};
  if (operand == 1 && facts::rootOf(gemm.getA()) == facts::rootOf(region))
    panels = panels & panelsFor(0);
  if ((panels & panelsFor(operand)).isEmpty())
    return {llvm::formatv("no swizzle suits all the uses of `{0}`", name)};
  return {};
}

Obstacle Tcgen05Mma::obstacleToShape() const {
  int64_t least = scaleVector != 0 ? tmemLanes : warpSize * blocks;
  bool isHalf = gemm.getM() == tmemLanes / 2 && blocks == 1;
  if (gemm.getM() % least != 0)
    return {llvm::formatv("M is {0}, not a multiple of {1}", gemm.getM(), least)};
  if (folds == 1 && gemm.getM() % tmemLanes != 0 && !isHalf)
    return {llvm::formatv("M is {0}, so N must be a multiple of {1}, and `{2}` can have no view", gemm.getM(),
                          blocks == 1 ? "64" : "16 up to 256", facts::nameOf(gemm.getC()))};
  if (folds != 1 && (isInTmem(gemm.getA()) || scaleVector != 0))
    return {llvm::formatv("instructions of {0} rows take neither scales nor an A in tensor memory", rows)};
  if (columns == 0)
    return {llvm::formatv("N is {0}, not a multiple of {1}{2}", gemm.getN(), columnStep(),
                          blocks == 1 && scaleVector == 0 ? "" : " up to 256")};
  return {};
}

Obstacle Tcgen05Mma::obstacle(const Gpu &gpu) const {
  if (kind == "i8" && gpu.capability != 100)
    return {llvm::formatv("on {0} it takes no integers", gpu.target)};
  if (bitsOf(dtypeOf(gemm.getC())) != 32)
    return {llvm::formatv("a float16 accumulator takes 32 bits an element, so `{0}` can have no view",
                          facts::nameOf(gemm.getC()))};
  if (Obstacle shape = obstacleToShape(); !shape.reason.empty())
    return shape;
  if (isInTmem(gemm.getA()) && (!isKMajor(0) || scaleVector != 0))
    return {"an A in tensor memory can have neither a transpose nor scales"};
  Obstacle found = obstacleInTmem(gemm.getC());
  auto consider = [&](Obstacle other) { found = found.reason.empty() ? std::move(other) : found; };
  consider(isInTmem(gemm.getA()) ? obstacleInTmem(gemm.getA()) : obstacleInShared(0));
  consider(obstacleInShared(1));
  if (scaleVector == 0)
    return found;
  consider(obstacleToScales(gemm));
  for (Value scales : {gemm.getScalesA(), gemm.getScalesB()})
    if (ValueRange offsets = tile::regionOf(scales).getOffsets().take_back(2);
        facts::Indices().alignmentOf(offsets[0]) < tmemLanes || facts::Indices().alignmentOf(offsets[1]) < 4)
      consider({llvm::formatv("the slice of `{0}` may not start on a multiple of 128 rows and of 4 columns",
                              facts::nameOf(scales))});
  return found;
}

uint32_t Tcgen05Mma::descriptor() const {
  auto typeOf = [&](Value operand) { return gemm.getNibbles() ? 1 : codeOf(dtypeOf(operand)); };
  uint32_t bits = typeOf(gemm.getA()) << 7 | typeOf(gemm.getB()) << 10 | uint32_t{!isKMajor(0)} << 15 |
                  uint32_t{!isKMajor(1)} << 16 | columns / 8 << 17 | rows * blocks / 16 << 24;
  if (scaleVector != 0)
    return bits | uint32_t{!gemm.getE4m3Scales()} << 23;
  return bits | (kind == "i8" ? 2 : 1) << 4;
}

std::string Tcgen05Mma::str() const {
  return llvm::formatv("m{0}n{1}k{2}", rows * blocks, columns, depth * (gemm.getNibbles() ? 2 : 1));
}

} // namespace tw::passes
