// Most tiles lie wholly inside their tensors. A parallel loop that would test many accesses against an edge is written
// twice, and one test of the tile's corners picks the copy that tests none.
#include "ir/Scalars.h"
#include "passes/Contiguity.h"
#include "passes/Finishing.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// With fewer tests in a thread, the second copy of the loop costs more than it saves.
constexpr int64_t leastTests = 8;

/// An index that needs a guard: what the whole loop shares of it, and how far its variables reach either way.
struct Span {
  facts::LinearForm start;
  int64_t below = 0;
  int64_t above = 0;
  Value size;
};

/// Threads that disagreed would part ways, which `ldmatrix` and shuffles do not allow.
bool mayDiffer(Value value) {
  return facts::dependsOn(value, [](Value part) {
    Operation *op = part.getDefiningOp();
    if (auto load = dyn_cast_if_present<tile::LoadOp>(op))
      return load.getBuffer().getType().getScope() != tile::Scope::Global;
    if (!op)
      return isa<scf::WhileOp>(part.getParentBlock()->getParentOp());
    return isa<tile::ThreadIdOp>(op) || op->getNumRegions() != 0 || !isMemoryEffectFree(op);
  });
}

std::optional<Span> spanOf(Value index, Value size, tile::ParallelOp loop) {
  Span span{.start = facts::linearFormOf(index), .size = size};
  for (auto [value, factor] : std::exchange(span.start.terms, {})) {
    auto variable = dyn_cast<BlockArgument>(value);
    if (!llvm::isInt<32>(factor))
      return std::nullopt;
    if (variable && variable.getOwner() == loop.getBody())
      (factor < 0 ? span.below : span.above) += factor * ((*loop.getStaticShape())[variable.getArgNumber()] - 1);
    else if (loop->isAncestor(value.getParentBlock()->getParentOp()) || !value.getType().isInteger(32) ||
             mayDiffer(value))
      return std::nullopt;
    else
      span.start.terms.emplace_back(value, factor);
  }
  return span;
}

void split(tile::ParallelOp loop, PassContext &context) {
  facts::Indices facts;
  SmallVector<Span> spans;
  int64_t slots = loop.getLayoutAttr().getValue().slots();
  int64_t tests = 0;
  for (const facts::Access &access : facts::accessesOf(loop)) {
    if (access.scope != tile::Scope::Global)
      continue;
    auto tensor = access.operand->get().getDefiningOp<tile::TensorOp>();
    if (!tensor || loop->isAncestor(tensor))
      return;
    auto vector = access.op()->getAttrOfType<IntegerAttr>(attrs::vector);
    for (auto [axis, index] : llvm::enumerate(access.indices())) {
      if (!needsGuard(tensor, axis, index, facts))
        continue;
      std::optional<Span> span = spanOf(index, tensor.getSizes()[axis], loop);
      // A loop that is longer than its tensor is never inside.
      if (!span || span->above - span->below >= facts.rangeOf(span->size).high)
        return;
      tests += span->above == span->below ? 0 : slots / (vector ? vector.getInt() : 1);
      spans.push_back(*span);
    }
  }
  if (tests < leastTests || slots > ir::maxUnrolledSlots / 2)
    return;

  ir::Builder builder(loop.getLoc(), loop);
  Value isInside;
  for (const Span &span : spans) {
    Int start(builder, span.start.constant, 64);
    for (auto [value, factor] : span.start.terms)
      start = start + Int(builder, value).resize(64) * factor;
    isInside = ir::createAnd(builder, isInside, start.like(-1) < start + span.below);
    isInside =
        ir::createAnd(builder, isInside, start + span.above < Int(builder, span.size).min(start.like(INT32_MAX)));
  }
  if (!isInside)
    return;
  auto branch = scf::IfOp::create(builder, isInside, true);
  builder.setInsertionPoint(branch.thenYield());
  builder.clone(*loop)->setAttr(interiorAttr, builder.getUnitAttr());
  loop->moveBefore(branch.elseYield());
  if (loop->hasAttr(attrs::authored) || loop->hasAttr(attrs::why))
    context.note(Note::Kind::Loop, loop.getLoc(), "no guards inside the tensor",
                 "one test of the tile's corners stands for all of its accesses");
}

} // namespace

void splitInterior(tile::LaunchOp launch, PassContext &context) {
  // The tests are cheap beside the accesses, and a short kernel waits for its longer code, so this is on request.
  if (context.isGeneralVariant || context.tuning.choice("interior") != 1)
    return;
  for (tile::ParallelOp loop : collect<tile::ParallelOp>(launch))
    if (loop.getLayoutAttr() && loop.getStaticShape() && !loop->hasAttr(attrs::eachThread) &&
        collect<tile::ParallelOp>(loop).size() == 1 && collect<tile::RegionOp>(loop).empty())
      split(loop, context);
}

} // namespace tw::passes
