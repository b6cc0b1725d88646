// Checks each gemm into tensor memory against the instructions, and swizzles the tiles that it and its results use.
#include "ir/Location.h"
#include "passes/Rewrite.h"
#include "passes/blackwell/Boxes.h"
#include "passes/blackwell/Instructions.h"
#include "passes/blackwell/Passes.h"
#include "passes/blackwell/Tmem.h"

using namespace mlir;

namespace tw::passes {
namespace {

void narrowPanels(Value memory, Panels wanted = {}) {
  tile::AllocOp alloc = facts::allocOf(memory);
  if (Panels panels = possiblePanels(alloc) & wanted; !panels.isEmpty())
    alloc.setPanelBytes(panels.widest);
}

void plan(blackwell::GemmOp gemm, PassContext &context) {
  Tcgen05Mma instruction(gemm);
  int64_t perElement = gemm.getNibbles() ? 2 : 1;
  if (gemm.getK() % instruction.depth != 0)
    return (void)context.fail(Code::GemmShape, gemm.getLoc(),
                              llvm::formatv("K is {0}, but a gemm on {1} needs a multiple of {2}",
                                            gemm.getK() * perElement,
                                            gemm.getNibbles() ? "fp4" : nameOf(typeOfMemory(gemm.getA()).getDType()),
                                            instruction.depth * perElement));
  if (Obstacle obstacle = instruction.obstacle(context.gpu); !obstacle.reason.empty())
    return (void)context.fail(Code::Unsupported, gemm.getLoc(), "tcgen05 cannot do this gemm: " + obstacle.reason);
  for (unsigned operand : {0, 1})
    if (!isInTmem(gemm->getOperand(operand)))
      narrowPanels(gemm->getOperand(operand), instruction.panelsFor(operand));
  std::string detail =
      llvm::formatv("kind::{0}, instruction descriptor {1:x8}", instruction.kind, instruction.descriptor());
  if (auto why = facts::allocOf(gemm.getC())->getAttrOfType<StringAttr>(attrs::why))
    detail += "; " + why.str();
  context.note(Note::Kind::Gemm, gemm.getLoc(),
               llvm::formatv("tcgen05{0} {1}{2}{3}, A from {4} memory", instruction.rows == warpSize ? ".ws" : "",
                             instruction.str(), gemm.getPair() ? " on two blocks" : "",
                             gemm.getScalesA() ? " with block scales" : "",
                             isInTmem(gemm.getA()) ? "tensor" : "shared"),
               detail);
}

void checkScales(const facts::Access &access, PassContext &context) {
  tile::RegionOp region = tile::regionOf(access.operand->get());
  facts::Indices facts;
  ValueRange offsets = region.getOffsets();
  bool isAligned = facts.alignmentOf(offsets.back()) >= 4;
  if (access.scope == tile::Scope::Tmem)
    isAligned &= facts.alignmentOf(offsets.take_back(2)[0]) >= tmemLanes;
  else
    isAligned &= !facts::allocOf(region).getPanelBytes() &&
                 (offsets.size() == 1 || region.getBufferType().getShape().back() % 4 == 0);
  if (!isAligned && !context.failed)
    context.fail(Code::Unsupported, access.op()->getLoc(),
                 llvm::formatv("scales are supported only with no swizzle, from a multiple of 4 words and in tensor "
                               "memory of 128 rows, which may not hold of `{0}`",
                               facts::nameOf(region)));
}

void planOperands(tile::LaunchOp launch, PassContext &context) {
  SmallVector<blackwell::GemmOp> gemms = collect<blackwell::GemmOp>(launch);
  for (blackwell::GemmOp gemm : gemms)
    for (Value operand : {gemm.getA(), gemm.getB()})
      if (!isInTmem(operand))
        conformViews(tile::regionOf(operand).getBuffer());
  for (blackwell::GemmOp gemm : gemms)
    if (!context.failed)
      plan(gemm, context);
  SmallVector<facts::Access> accesses = facts::accessesOf(launch);
  DenseSet<Value> scales;
  for (const facts::Access &access : accesses)
    if (isa<blackwell::CopyScalesOp, blackwell::TransposeScalesOp>(access.op())) {
      checkScales(access, context);
      scales.insert(access.root);
    }
  // Each thread has a row of its own, so a warp's accesses to a row-major tile would all meet in one bank.
  auto holdsRows = [](const facts::Access &other) {
    return llvm::is_contained({tile::Scope::Fragment, tile::Scope::Tmem}, other.scope) &&
           tile::regionOf(other.operand->get()).getSqueezedShape().size() > 1;
  };
  for (const facts::Access &access : accesses)
    if (access.scope == tile::Scope::Shared && isa<tile::CopyOp>(access.op()) && !scales.contains(access.root) &&
        llvm::any_of(facts::accessesOf(access.op()), holdsRows))
      narrowPanels(access.root);
}

} // namespace

void planTmem(tile::LaunchOp launch, PassContext &context) {
  if (!context.gpu.hasTmem())
    return;
  if (!tmemAccessesOf(launch).empty())
    planOperands(launch, context);
  planRows(launch);
}

} // namespace tw::passes
