#include "passes/schedule/Asked.h"

#include "ir/ScheduleHints.h"
#include "passes/schedule/Schedule.h"
#include "support/Text.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// On a loop with lists: the location of each statement, which the ops that are made of it keep.
constexpr llvm::StringLiteral statementsAttr = "tile.asked_statements";

} // namespace

void findStatements(tile::LaunchOp launch, PassContext &context) {
  for (scf::ForOp loop : collect<scf::ForOp>(launch)) {
    auto order = loop->getAttrOfType<DenseI64ArrayAttr>(tile::askedOrderAttr);
    if (!order)
      continue;
    SmallVector<Attribute> statements;
    for (Operation &op : *loop.getBody())
      if (!isMemoryEffectFree(&op) && op.getNumResults() == 0)
        statements.push_back(LocationAttr(op.getLoc()));
    if (std::ssize(statements) == order.size())
      loop->setAttr(statementsAttr, ArrayAttr::get(loop.getContext(), statements));
    else
      context.note(Note::Kind::Loop, loop.getLoc(), "`order` is not followed",
                   llvm::formatv("it names {0}, and the loop has {1}", formatCount(order.size(), "statement"),
                                 statements.size()));
  }
}

std::optional<schedule::Asked> schedule::askedOf(const Graph &graph) {
  Operation *loop = graph.block().getParentOp();
  auto statements = loop->getAttrOfType<ArrayAttr>(statementsAttr);
  if (!statements)
    return std::nullopt;
  ArrayRef<int64_t> stages = loop->getAttrOfType<DenseI64ArrayAttr>(tile::askedStagesAttr);
  ArrayRef<int64_t> order = loop->getAttrOfType<DenseI64ArrayAttr>(tile::askedOrderAttr);
  Asked asked{.ranks = std::vector<int64_t>(graph.size(), -1)};
  SmallVector<int64_t> stageOfStep(graph.size(), -1);
  int64_t first = INT64_MAX;
  for (unsigned step : graph.indices()) {
    size_t at = llvm::find(statements, LocationAttr(graph[step].ops.front()->getLoc())) - statements.begin();
    if (graph[step].batch >= 0 || at == statements.size() || graph[step].ops.front()->getNumResults() != 0)
      continue;
    asked.ranks[step] = order[at];
    stageOfStep[step] = stages[at];
    first = std::min(first, stages[at]);
  }
  for (unsigned step : graph.indices()) {
    asked.late[step] = stageOfStep[step] > first;
    if (stageOfStep[step] - 1 > first)
      asked.obstacle = "the consumers' statements span more than two stages";
  }
  asked.late = graph.withLateSlots(graph.withFollowers(asked.late));
  for (unsigned step : graph.indices())
    if (asked.late[step] && stageOfStep[step] == first)
      asked.obstacle = "a statement is in an earlier stage than one that it depends on";
  if (asked.late.any() && asked.obstacle.empty())
    asked.obstacle = graph.obstacleToStages();
  return asked;
}

} // namespace tw::passes
