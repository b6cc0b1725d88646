// Makes the consumers' warp groups start their gemms in turns, so that one computes while another multiplies.
//
// One token goes round a ring of named barriers, one for each group. A group holds it only while it starts a run of
// gemms, and in that run waits for nothing that another group must do first, so the token always moves on.
#include "ir/Holds.h"
#include "ir/Thread.h"
#include "passes/Rewrite.h"
#include "passes/schedule/Schedule.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// The last of the 16 barriers. Lowering gives the first ones to roles.
constexpr int lastBarrier = 15;

bool endsTurn(Operation *op) {
  return ir::holds(*op, [](Operation *inner) {
    auto reduce = dyn_cast<tile::ReduceOp>(inner);
    return isa<tile::WaitOp, tile::ArriveOp, tile::SignalOp, tile::SyncOp, tile::RoleOp, tile::GemmOp, tile::CallOp,
               scf::WhileOp>(inner) ||
           (reduce && reduce.getScratch());
  });
}

/// The last gemm of the run that `first` starts.
tile::GemmOp endOfRun(tile::GemmOp first) {
  tile::GemmOp last = first;
  for (Operation *op = first->getNextNode(); op && last.getAsync(); op = op->getNextNode()) {
    if (isa<tile::GemmOp>(op) && op->removeAttr(attrs::inTurns))
      last = cast<tile::GemmOp>(op);
    else if (endsTurn(op))
      break;
  }
  return last;
}

} // namespace

void takeTurns(tile::LaunchOp launch, PassContext &context) {
  SmallVector<tile::GemmOp> gemms = collect<tile::GemmOp>(launch);
  llvm::erase_if(gemms, [](tile::GemmOp gemm) { return !gemm->hasAttr(attrs::inTurns); });
  if (gemms.empty())
    return;
  tile::RoleOp consumer = consumerOf(launch);
  int64_t groups = consumer.getCount() / warpGroupSize;
  ir::Builder builder(gemms.front().getLoc(), consumer.getBody(), consumer.getBody()->begin());
  Value thread = tile::ThreadIdOp::create(builder);
  Int group(builder, tile::ShuffleOp::create(builder, Int(builder, thread) / warpGroupSize, Int(builder, 0)));
  // The remainders tell lowering which barriers these are.
  Value own = group % groups + (lastBarrier + 1 - groups);
  Value next = (group + 1) % groups + (lastBarrier + 1 - groups);
  Value pair = Int(builder, 2 * warpGroupSize);
  auto meet = [&](Value barrier, bool arrivesOnly) {
    thread::NamedBarrierOp::create(builder, barrier, pair, arrivesOnly)->setAttr(attrs::inTurns, builder.getUnitAttr());
  };
  auto take = [&] { meet(own, false); };
  auto pass = [&] { meet(next, true); };
  ir::createIf(builder, group.equals(groups - 1), pass);
  builder.setInsertionPointToEnd(consumer.getBody());
  ir::createIf(builder, group.equals(0), take);

  for (tile::GemmOp gemm : gemms) {
    if (!gemm->removeAttr(attrs::inTurns))
      continue;
    tile::GemmOp last = endOfRun(gemm);
    builder.setLoc(gemm.getLoc());
    builder.setInsertionPoint(gemm);
    take();
    builder.setInsertionPointAfter(last);
    pass();
    if (auto loop = gemm->getParentOfType<scf::ForOp>(); loop && stagesOf(loop) > 0)
      context.note(Note::Kind::Loop, loop.getLoc(), llvm::formatv("{0} warp groups take turns", groups),
                   "one computes while another has the tensor cores");
  }
}

} // namespace tw::passes
