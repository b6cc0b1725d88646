// What a warp, a block, a cluster or a grid does together at the author's word: votes, signals and barriers.
#include "cuda/PrintThread.h"
#include "ir/KernelHints.h"

using namespace mlir;

namespace tw::cuda {

bool isInCluster(Operation *op) { return op->getParentOfType<thread::KernelOp>().getCluster().has_value(); }

std::string ThreadPrinter::printVote(thread::VoteOp op) {
  std::string arguments = list({op.getMask(), op.getValue()});
  switch (op.getKind()) {
  case tile::VoteKind::Any:
  case tile::VoteKind::All:
    return format("int(__{0}_sync({1}) != 0)", tile::stringifyVoteKind(op.getKind()), arguments);
  case tile::VoteKind::Ballot:
  case tile::VoteKind::MatchAny:
    return format("int(__{0}_sync({1}))", tile::stringifyVoteKind(op.getKind()), arguments);
  case tile::VoteKind::Count:
    return format("__popc(__ballot_sync({0}))", arguments);
  case tile::VoteKind::MatchAll:
    return format("[&] {{ int same; return int(__match_all_sync({0}, &same)); }()", arguments);
  case tile::VoteKind::Active:
    return "int(__activemask())";
  }
  llvm_unreachable("unknown vote");
}

std::string ThreadPrinter::printSignal(thread::MbarrierSignalOp op) {
  struct Form {
    StringRef header;
    StringRef name;
  };
  constexpr std::array<Form, 4> forms = {
      {{"roles", "Arrive"}, {"signal", "Expect"}, {"roles", "ArriveExpecting"}, {"signal", "ArriveAfterCopies"}}};
  auto [header, name] = forms[static_cast<size_t>(op.getKind())];
  return from(op.getRank() ? "cluster" : header,
              format("{0}{1}({2})", op.getRank() ? "peer" : "mbarrier", name, list(op->getOperands())));
}

std::optional<std::string> ThreadPrinter::printGroupOp(Operation *op) {
  return TypeSwitch<Operation *, std::optional<std::string>>(op)
      .Case([&](thread::VoteOp vote) { return printVote(vote); })
      .Case([&](thread::BlockVoteOp vote) {
        if (vote.getKind() == tile::VoteKind::Count)
          return format("__syncthreads_count({0})", text(vote.getValue()));
        return format("int(__syncthreads_{0}({1}) != 0)", vote.getKind() == tile::VoteKind::Any ? "or" : "and",
                      text(vote.getValue()));
      })
      .Case([&](thread::NamedBarrierOp barrier) {
        return format(R"(asm volatile("bar.{0} %0, %1;" :: "r"({1}), "r"({2}) : "memory"))",
                      barrier.getArrivesOnly() ? "arrive" : "sync", text(barrier.getId()), text(barrier.getCount()));
      })
      .Case([&](thread::MbarrierSignalOp signal) { return printSignal(signal); })
      .Case([&](thread::MbarrierWaitOp) {
        std::string arguments = "(" + list(op->getOperands()) + ")";
        bool acquires = isInCluster(op) && !op->getParentOfType<thread::KernelOp>()->hasAttr(thread::pairedAttr);
        return acquires ? from("cluster", "mbarrierWaitForPeers" + arguments)
                        : from("roles", "mbarrierWait" + arguments);
      })
      .Case([&](thread::GridSyncOp) { return from("grid", "gridSync()"); })
      .Case([&](thread::ClusterArriveOp arrive) {
        return from("cluster", format("clusterArrive<{0}>()", arrive.getRelaxed()));
      })
      .Case([&](thread::ClusterWaitOp) { return from("cluster", "clusterWait()"); })
      .Case([&](thread::ClusterRankOp) { return from("cluster", "clusterRank()"); })
      .Case([&](thread::StorePeerOp store) {
        return format("tw::at<{0}>({1}({2})) = {3}", prelude_.typeName(store.getValue().getType()),
                      from("cluster", "peerMemory"), list({store.getOffset(), store.getRank()}),
                      text(store.getValue()));
      })
      .Default([](Operation *) { return std::nullopt; });
}

} // namespace tw::cuda
