// Chooses a schedule for each block of the consumers that holds wgmmas, writes it on the ops, and says what it is.
#include "facts/Liveness.h"
#include "facts/Uniformity.h"
#include "ir/Location.h"
#include "ir/Roles.h"
#include "ir/ScheduleHints.h"
#include "passes/Gemms.h"
#include "passes/SharedPlan.h"
#include "passes/schedule/Loosen.h"
#include "passes/schedule/Schedule.h"
#include "passes/schedule/Search.h"
#include "support/Text.h"

using namespace mlir;

namespace tw::passes {
namespace {

using namespace schedule;

/// Addresses, cursors and temporaries, beside a thread's buffers. With fewer, ptxas serialises every wgmma.
constexpr int scalarRegisters = 32;
constexpr int producerRegisters = 40;
constexpr int fewestRegisters = 24;

/// The values of the choice `overlap`.
enum Overlap : uint8_t { Off, WithinTrip, AcrossTrips };

/// Such as "a trip runs lines 62 (gemm), 79 (gemm, late), 64-75".
std::string describeOrder(const Graph &graph, const Schedule &schedule) {
  struct Run {
    bool isGemm, isLate;
    int first, last;
  };
  SmallVector<Run> runs;
  for (unsigned index : schedule.order) {
    Operation *op = graph[index].ops.front();
    if (graph[index].batch >= 0 || isa<tile::LoadOp>(op))
      continue;
    int line = static_cast<int>(ir::originOf(op->getLoc()).range.begin.line);
    Run run{graph[index].kind == Step::Kind::Gemm, schedule.late[index], line, line};
    constexpr int mostSkippedLines = 3;
    if (!runs.empty() && !run.isGemm && !runs.back().isGemm && runs.back().isLate == run.isLate &&
        line >= runs.back().first && line <= runs.back().last + mostSkippedLines)
      runs.back().last = std::max(runs.back().last, line);
    else
      runs.push_back(run);
  }
  SmallVector<std::string> parts;
  for (const Run &run : runs) {
    std::string lines = std::to_string(run.first) + (run.last > run.first ? "-" + std::to_string(run.last) : "");
    parts.push_back(lines + (run.isGemm ? (run.isLate ? " (gemm, late)" : " (gemm)") : (run.isLate ? " (late)" : "")));
  }
  return "a trip runs lines " + llvm::join(parts, ", ");
}

class OverlapPlanner {
public:
  OverlapPlanner(tile::LaunchOp launch, tile::RoleOp consumer, PassContext &context)
      : launch_(launch), consumer_(consumer), context_(context) {}

  void run() {
    SetVector<Block *> blocks;
    for (tile::GemmOp gemm : collect<tile::GemmOp>(launch_))
      if (gemm.getWgmma() && !gemm.getAsync() && gemm->getParentOfType<scf::ForOp>() &&
          isa<scf::ForOp, scf::IfOp, tile::RoleOp>(gemm->getParentOp()) && gemm->getParentOp()->getNumResults() == 0)
        blocks.insert(gemm->getBlock());
    blocks_ = blocks.empty() ? 1 : blocksPerSm();
    for (Block *block : blocks)
      plan(*block);
  }

private:
  int blocksPerSm() {
    // Unless a number was planned, no more registers are taken than leave as many blocks on an SM.
    int fit = computeOccupancy(context_.gpu, launchedThreadsOf(launch_), planSharedMemory(launch_).totalBytes,
                               static_cast<int>(facts::peakBufferRegisters(launch_)) + scalarRegisters)
                  .blocksPerSm;
    return static_cast<int>(launch_.getMinBlocks().value_or(std::max(fit, 1)));
  }

  int registersNow() {
    return consumer_ && consumer_.getRegisters() ? static_cast<int>(*consumer_.getRegisters())
                                                 : registerBudget(launchedThreadsOf(launch_), blocks_);
  }

  /// What the consumers would have if the producer were a warp group that keeps this many.
  int registersBeside(int kept) {
    auto threads = static_cast<int>(launch_.getThreads());
    auto fits = [&](tile::GemmOp gemm) {
      return !gemm.getWgmma() || wgmmaRegisters(wgmmaColumns(gemm, warpGridOf(gemm).columns)) <=
                                     registerBudget(threads + warpGroupSize, blocks_);
    };
    bool splits = consumer_ && llvm::range_size(launch_.getOps<tile::RoleOp>()) == 2 && threads % warpGroupSize == 0 &&
                  threads < maxThreadsPerBlock && !launch_->hasAttr(tile::producerRegistersAttr) &&
                  !context_.tuning.choice("producer-registers") && llvm::all_of(collect<tile::GemmOp>(launch_), fits);
    return std::max(registersNow(), splits ? registerBudgetBesideProducer(threads, blocks_, kept) : 0);
  }

  void splitRegisters(int kept) {
    int registers = registersBeside(kept);
    if (registers == registersNow())
      return;
    tile::RoleOp producer = *launch_.getOps<tile::RoleOp>().begin();
    producer.setCount(warpGroupSize);
    producer.setRegisters(kept);
    consumer_.setRegisters(registers);
    for (Note &note : context_.notes)
      if (StringRef(note.summary).starts_with("1 producer warp") && note.origin == ir::originOf(launch_.getLoc())) {
        note.summary = llvm::formatv("1 producer warp group added, registers split {0}/{1}", kept, registers);
        note.detail = "the consumers need more than an even share";
      }
  }

  void note(Block &block, std::string summary, std::string detail) {
    context_.note(Note::Kind::Loop, block.getParentOp()->getLoc(), std::move(summary), std::move(detail));
  }

  struct Plan {
    std::optional<Graph> graph;
    std::optional<Candidate> chosen;
    int serialCycles = 0;
    std::string remarks;
  };

  Plan attempt(Block &block, const Machine &machine) const {
    Plan plan{Graph::of(block)};
    if (!plan.graph)
      return plan;
    Costs costs(*plan.graph);
    Candidate serial = serialCandidate(*plan.graph, costs, machine);
    plan.serialCycles = serial.cycles;
    if (!context_.tuning.choice("overlap"))
      plan.chosen = follow(*plan.graph, costs, machine, plan.remarks);
    if (!plan.chosen)
      plan.chosen = choose(*plan.graph, costs, machine, serial, plan.remarks);
    return plan;
  }

  void tryRenaming(Block &block, const Machine &machine, Plan &plan) const {
    if (!plan.graph->obstacleToStages().empty() || askedOf(*plan.graph))
      return;
    SmallVector<tile::ParallelOp> copies = renameOperands(block);
    Plan renamed = copies.empty() ? Plan() : attempt(block, machine);
    bool pays = renamed.chosen && renamed.chosen->schedule.late.any() &&
                renamed.chosen->cycles * 1.05 < (plan.chosen ? plan.chosen->cycles : plan.serialCycles);
    if (!renamed.chosen || !context_.tuning.choice("rename").value_or(pays))
      return (void)llvm::for_each(copies, undoRenaming);
    renamed.serialCycles = plan.serialCycles;
    renamed.remarks += "; a gemm reads a copy of its operand, so that the next can be computed meanwhile";
    plan = std::move(renamed);
  }

  void plan(Block &block) {
    constexpr StringLiteral serial = "each gemm is awaited at once";
    Machine machine{static_cast<int>(ir::threadsOf(&block.front()).count / warpGroupSize), blocks_};
    // A producer this short may spill, so it is only for buffers that barely fit in the author's order.
    std::optional<Graph> graph = Graph::of(block);
    isTight_ = graph && serialCandidate(*graph, Costs(*graph), machine).registers + scalarRegisters >=
                            registersBeside(producerRegisters);
    if (isTight_)
      splitRegisters(fewestRegisters);
    if (context_.tuning.choice("overlap") == Off)
      return note(block, serial.str(), "overlap is switched off");
    separateRowLoads(block);
    machine.registers = registersBeside(producerRegisters) - scalarRegisters;
    Plan plan = attempt(block, machine);
    if (!plan.graph)
      return note(block, serial.str(), llvm::formatv("a trip has more than {0} steps", maxSteps));
    tryRenaming(block, machine, plan);
    markTurns(*plan.graph, Costs(*plan.graph), machine);
    if (!plan.chosen)
      return note(block, serial.str(),
                  llvm::formatv("no other order is faster within {0} registers{1}", machine.registers + scalarRegisters,
                                plan.remarks));
    const Schedule &schedule = plan.chosen->schedule;
    plan.graph->record(schedule);
    if (plan.chosen->registers + 2 * scalarRegisters > registersNow())
      splitRegisters(producerRegisters);
    if (schedule.late.any())
      followInProducer(*plan.graph, schedule);
    note(block, schedule.late.any() ? "gemms overlap the next trip's work" : "gemms overlap other work",
         llvm::formatv("{0}; an estimated {1} cycles, from {2}{3}", describeOrder(*plan.graph, schedule),
                       plan.chosen->cycles, plan.serialCycles, plan.remarks));
  }

  static std::optional<Candidate> follow(const Graph &graph, const Costs &costs, const Machine &machine,
                                         std::string &remarks) {
    std::optional<Asked> asked = askedOf(graph);
    if (!asked)
      return std::nullopt;
    std::optional<Candidate> candidate;
    if (asked->obstacle.empty())
      candidate = askedCandidate(graph, costs, machine, *asked);
    if (asked->obstacle.empty() && !candidate)
      asked->obstacle = "a statement would come before one that it depends on, or overwrite what another still needs";
    remarks +=
        candidate ? "; as `order` and `stage` ask" : "; `order` and `stage` are not followed: " + asked->obstacle;
    return candidate;
  }

  std::optional<Candidate> choose(const Graph &graph, const Costs &costs, const Machine &machine,
                                  const Candidate &serial, std::string &remarks) const {
    std::optional<int> overlap = context_.tuning.choice("overlap");
    std::optional<int> rank = context_.tuning.choice("order");
    StringRef obstacle = overlap == WithinTrip ? "that is switched off" : graph.obstacleToStages();
    if (obstacle.empty() && isTight_ && !overlap)
      obstacle = "the fragments leave no registers for it";
    if (!obstacle.empty())
      remarks += "; nothing runs a trip late: " + obstacle.str();
    std::vector<Candidate> candidates = search(graph, costs, machine, obstacle.empty());
    if (overlap == AcrossTrips)
      std::ranges::stable_partition(candidates, [](const Candidate &each) { return each.schedule.late.any(); });
    if (candidates.empty() || (!overlap && !rank && candidates.front().cycles >= serial.cycles))
      return std::nullopt;
    return candidates[std::min<size_t>(rank.value_or(1), candidates.size()) - 1];
  }

  /// Turns pay where one group has enough other work to fill the time that the rest spend on the tensor cores.
  /// Four groups fill it unaided.
  void markTurns(const Graph &graph, const Costs &costs, const Machine &machine) {
    bool pays = 4 * llvm::sum_of(costs.threadCycles) > llvm::sum_of(costs.tensorCycles) && machine.blocks == 1 &&
                machine.groups < 4;
    if (!consumer_ || machine.groups < 2 || costs.isLockstep || !context_.tuning.choice("turns").value_or(pays) ||
        graph.block().front().getParentOfType<tile::RoleOp>() != consumer_)
      return;
    // A group that went another way than the rest would leave them waiting for their turn.
    facts::Uniformity uniformity(launch_);
    for (Operation *op = graph.block().getParentOp(); op != consumer_; op = op->getParentOp())
      if (isa<scf::WhileOp>(op) ||
          !llvm::all_of(op->getOperands(), [&](Value each) { return uniformity.isUniform(each); }))
        return;
    for (unsigned step : graph.indices())
      if (graph[step].kind == Step::Kind::Gemm)
        graph[step].ops.front()->setAttr(attrs::inTurns, UnitAttr::get(launch_.getContext()));
  }

  /// The producer loads in the order in which the consumers wait. With two slots in each ring, a trip's loads need
  /// only what earlier trips release, so no order within a trip can hang.
  void followInProducer(const Graph &consumers, const Schedule &schedule) {
    llvm::MapVector<int64_t, bool> lateBatches;
    for (unsigned step : schedule.order)
      if (consumers[step].kind == Step::Kind::Acquire) {
        if (consumers[step].slots < 2)
          return;
        lateBatches[consumers[step].batch] = schedule.late[step];
      }
    if (llvm::none_of(lateBatches, [](auto batch) { return batch.second; }))
      return;
    auto isFirst = [&](tile::TmaLoadOp load) {
      auto number = load->getAttrOfType<IntegerAttr>(attrs::acquires);
      return number && number.getInt() == lateBatches.front().first;
    };
    SmallVector<tile::TmaLoadOp> loads = llvm::filter_to_vector(collect<tile::TmaLoadOp>(launch_), isFirst);
    std::optional<Graph> graph = loads.empty() ? std::nullopt : Graph::of(*loads.front()->getBlock());
    if (!graph || !graph->obstacleToStages().empty())
      return;
    Schedule fills;
    for (unsigned step : graph->indices())
      if ((*graph)[step].kind == Step::Kind::Work)
        fills.order.push_back(step);
    for (auto [batch, isLate] : lateBatches)
      for (unsigned step : graph->indices())
        if ((*graph)[step].batch == batch) {
          fills.order.push_back(step);
          fills.late[step] = isLate;
        }
    StepSet done;
    for (unsigned step : fills.order) {
      if ((graph->predecessorsOf(step, fills.late) & ~done).any())
        return;
      done.set(step);
    }
    if (fills.order.size() == graph->size() && graph->withFollowers(fills.late) == fills.late)
      graph->record(fills);
  }

  tile::LaunchOp launch_;
  tile::RoleOp consumer_;
  PassContext &context_;
  int blocks_ = 1;
  /// The block at hand barely fits the registers in the author's order.
  bool isTight_ = false;
};

} // namespace

tile::RoleOp consumerOf(tile::LaunchOp launch) {
  for (auto role : launch.getOps<tile::RoleOp>())
    if (role->hasAttr(attrs::added) && role.getFirst() == 0)
      return role;
  return {};
}

void planOverlap(tile::LaunchOp launch, PassContext &context) {
  settleGathers(launch);
  if (consumerOf(launch) || !arrangesOwnThreads(launch))
    OverlapPlanner(launch, consumerOf(launch), context).run();
}

} // namespace tw::passes
