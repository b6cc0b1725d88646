#include "passes/schedule/Loosen.h"

#include "passes/Pass.h"
#include "passes/Rewrite.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tw::passes::schedule {
namespace {

constexpr int64_t mostRowSlots = 4;

tile::AllocOp createFragment(ir::Builder &builder, const Twine &name, const layout::Layout &layout, DType dtype) {
  tile::AllocOp fragment = createBuffer(builder, name, layout.shape(), dtype, tile::Scope::Fragment);
  fragment.setLayoutAttr(tile::LayoutAttr::get(builder.getContext(), layout));
  return fragment;
}

/// The one variable of the loop that a load's place follows, if arithmetic is all that leads to it.
BlockArgument soleVariableOf(tile::LoadOp load, tile::ParallelOp loop) {
  SetVector<Value> variables;
  bool isPlain = !facts::dependsOn(load, [&](Value part) {
    Operation *op = part.getDefiningOp();
    if (!op && part.getParentBlock() == loop.getBody())
      variables.insert(part);
    return op && op != load && loop->isAncestor(op) && (op->getNumRegions() != 0 || !isMemoryEffectFree(op));
  });
  return isPlain && variables.size() == 1 ? cast<BlockArgument>(variables.front()) : BlockArgument();
}

void separate(tile::LoadOp load, tile::ParallelOp loop, BlockArgument variable) {
  ir::Builder builder(load.getLoc(), loop);
  layout::Layout rows = loop.getLayoutAttr().getValue().project(static_cast<int>(variable.getArgNumber()));
  if (rows.slots() > mostRowSlots || rows.isMasked())
    return;
  tile::AllocOp held =
      createFragment(builder, facts::nameOf(load.getBuffer()) + ".rows", rows, load.getBuffer().getType().getDType());
  createParallel(builder, rows.shape(), [&](ValueRange row) {
    IRMapping mapping;
    mapping.map(variable, row[0]);
    for (Operation &op : *loop.getBody())
      if (op.getNumResults() == 1 && facts::dependsOn(load, op.getResult(0)))
        builder.clone(op, mapping);
    tile::StoreOp::create(builder, mapping.lookup(load.getResult()), held, row);
  }).setLayoutAttr(held.getLayoutAttr());
  load->setOperands({held, variable});
}

} // namespace

void separateRowLoads(Block &block) {
  DenseSet<Value> written = facts::writtenRoots(block.getParent()->getParentOfType<tile::LaunchOp>());
  DenseSet<Value> accumulators;
  for (auto gemm : block.getOps<tile::GemmOp>())
    accumulators.insert(facts::rootOf(gemm.getC()));
  for (tile::ParallelOp loop : llvm::to_vector(block.getOps<tile::ParallelOp>())) {
    if (!loop.getLayoutAttr() || loop.getExtents().size() < 2 ||
        llvm::none_of(facts::accessesOf(loop),
                      [&](const facts::Access &access) { return accumulators.contains(access.root); }))
      continue;
    for (tile::LoadOp load : llvm::to_vector(loop.getOps<tile::LoadOp>()))
      if (load.getBuffer().getType().getScope() == tile::Scope::Global && !load->hasAttr(attrs::vector) &&
          !written.contains(facts::rootOf(load.getBuffer())))
        if (BlockArgument variable = soleVariableOf(load, loop))
          separate(load, loop, variable);
  }
}

SmallVector<tile::ParallelOp> renameOperands(Block &block) {
  SmallVector<tile::ParallelOp> copies;
  for (auto gemm : llvm::to_vector(block.getOps<tile::GemmOp>())) {
    tile::AllocOp operand = facts::allocOf(gemm.getA());
    if (!gemm.getWgmma() || gemm.getAsync() || operand.getType().getScope() != tile::Scope::Fragment)
      continue;
    // A load, a conversion and a store are a copy already.
    constexpr size_t opsOfCopy = 3;
    bool isComputed = llvm::any_of(block.getOps<tile::ParallelOp>(), [&](tile::ParallelOp loop) {
      return facts::writtenRoots(loop).contains(operand) && loop.getBody()->getOperations().size() > opsOfCopy;
    });
    if (!isComputed)
      continue;
    ir::Builder builder(gemm.getLoc(), gemm);
    tile::AllocOp twin = createFragment(builder, operand.getName() + ".late", operand.getLayoutAttr().getValue(),
                                        operand.getType().getDType());
    copies.push_back(createParallel(builder, operand.getType().getShape(), [&](ValueRange at) {
      tile::StoreOp::create(builder, tile::LoadOp::create(builder, operand, at), twin, at);
    }));
    copies.back().setLayoutAttr(operand.getLayoutAttr());
    redirect(gemm.getAMutable(), twin);
  }
  return copies;
}

void undoRenaming(tile::ParallelOp copy) {
  Value operand = cast<tile::LoadOp>(copy.getBody()->front()).getBuffer();
  Value twin = cast<tile::StoreOp>(copy.getBody()->back()).getBuffer();
  copy.erase();
  twin.replaceAllUsesWith(operand);
  twin.getDefiningOp()->erase();
}

} // namespace tw::passes::schedule
