#include "passes/schedule/Search.h"

#include <cmath>
#include <numeric>

namespace tw::passes::schedule {
namespace {

using Kind = Step::Kind;

constexpr size_t beamWidth = 6;
constexpr size_t maxCuts = 16;
/// A step this short goes as early as it can, and is no choice.
constexpr int briefCycles = 24;
/// A second stage copies the loop's code, so it must save this share of a trip.
constexpr double leastGainOfStages = 0.03;

/// The start of a trip's order.
struct Partial {
  llvm::SmallVector<unsigned, 32> order;
  StepSet done;
  /// Each gemm that has not been awaited, and when it ends.
  llvm::SmallVector<std::pair<unsigned, int>, 4> inFlight;
  int now = 0;
  int tensorFree = 0;
  int registers = 0;
  /// No trip that starts so is shorter.
  int bound = 0;
};

class Lister {
public:
  Lister(const Graph &graph, const Costs &costs, const Machine &machine, const StepSet &late)
      : graph_(graph), costs_(costs), machine_(machine), late_(late), tails_(graph.size()) {
    for (bool isLate : {true, false})
      for (unsigned step : graph.indices())
        if (late[step] == isLate)
          plain_.push_back(step);
    for (unsigned step : graph.indices()) {
      predecessors_.push_back(graph.predecessorsOf(step, late));
      ends_.push_back(graph.gemmsEndedBy(step, late));
    }
    for (unsigned step : llvm::reverse(plain_)) {
      for (unsigned next : graph.indices())
        if (predecessors_[next][step])
          tails_[step] = std::max(tails_[step], tails_[next] + (ends_[next][step] ? gemmLatencyCycles : 0));
      tails_[step] += costs.threadCycles[step] + costs.tensorCycles[step];
    }
    for (const Costs::Fragment &fragment : costs.fragments)
      users_.push_back(llvm::filter_to_vector<8>(plain_, [&](unsigned step) { return fragment.users[step]; }));
  }

  /// `waitsAtOnce`: for each gemm.
  Candidate evaluate(llvm::ArrayRef<unsigned> order, bool waitsAtOnce) const {
    Partial trip;
    std::vector<int> times(graph_.size());
    for (unsigned step : order) {
      append(trip, step);
      if (waitsAtOnce)
        await(trip, StepSet().set());
      times[step] = trip.now;
    }
    await(trip, StepSet().set());
    return {{trip.order, late_}, periodOf(std::max(trip.now, 1), times), trip.registers};
  }

  void keepOrder(llvm::ArrayRef<int64_t> ranks) {
    for (unsigned step : graph_.indices())
      for (unsigned other : graph_.indices())
        if (ranks[other] >= 0 && ranks[other] < ranks[step])
          predecessors_[step].set(other);
  }

  Candidate serial() const { return evaluate(plain_, true); }

  std::optional<Candidate> best() const {
    std::vector<Partial> beam(1);
    appendBrief(beam.front());
    std::optional<Candidate> best;
    while (!beam.empty()) {
      std::vector<Partial> longer;
      for (const Partial &trip : beam) {
        if (trip.order.size() < graph_.size())
          extend(trip, longer);
        else if (Candidate candidate = evaluate(withLateAcquires(trip.order), false);
                 !best || candidate.cycles < best->cycles)
          best = candidate;
      }
      beam = narrow(std::move(longer));
    }
    return best;
  }

private:
  bool isReady(const Partial &trip, unsigned step) const {
    return !trip.done[step] && (predecessors_[step] & ~trip.done).none();
  }

  bool mustWait(const Partial &trip, unsigned step) const {
    return llvm::any_of(trip.inFlight, [&](auto gemm) { return ends_[step][gemm.first]; });
  }

  /// Gemms end in the order in which they start.
  static void await(Partial &trip, const StepSet &gemms) {
    size_t count = trip.inFlight.size();
    while (count != 0 && !gemms[trip.inFlight[count - 1].first])
      --count;
    if (count != 0)
      trip.now = std::max(trip.now, trip.inFlight[count - 1].second);
    trip.inFlight.erase(trip.inFlight.begin(), trip.inFlight.begin() + count);
  }

  int liveRegisters(const Partial &trip) const {
    StepSet flying;
    for (auto [gemm, end] : trip.inFlight)
      flying.set(gemm);
    int registers = costs_.idleRegisters;
    for (auto [fragment, users] : llvm::zip_equal(costs_.fragments, users_)) {
      const unsigned *next = llvm::find_if(users, [&](unsigned step) { return !trip.done[step]; });
      if (fragment.readers[next == users.end() ? users.front() : *next] || (fragment.users & flying).any())
        registers += fragment.registers;
    }
    return registers;
  }

  void append(Partial &trip, unsigned step) const {
    await(trip, ends_[step]);
    trip.now += costs_.threadCycles[step];
    if (graph_[step].kind == Kind::Gemm) {
      trip.tensorFree = std::max(trip.tensorFree, trip.now) + costs_.tensorCycles[step];
      trip.inFlight.emplace_back(step, trip.tensorFree + gemmLatencyCycles);
    }
    trip.order.push_back(step);
    trip.done.set(step);
    if (graph_[step].batch < 0)
      trip.registers = std::max(trip.registers, liveRegisters(trip));
  }

  void appendBrief(Partial &trip) const {
    for (unsigned step : plain_)
      if (graph_[step].kind != Kind::Gemm && costs_.threadCycles[step] <= briefCycles && isReady(trip, step) &&
          !mustWait(trip, step))
        append(trip, step);
  }

  int boundOf(const Partial &trip) const {
    int threads = trip.now;
    int tensor = std::max(trip.tensorFree, trip.now);
    int path = 0;
    for (unsigned step : plain_) {
      if (trip.done[step])
        continue;
      threads += costs_.threadCycles[step];
      tensor += costs_.tensorCycles[step];
      int start = graph_[step].kind == Kind::Gemm ? std::max(trip.tensorFree, trip.now) : trip.now;
      for (auto [gemm, end] : trip.inFlight)
        start = std::max(start, ends_[step][gemm] ? end : 0);
      path = std::max(path, start + tails_[step]);
    }
    return std::max({threads, tensor, path});
  }

  void extend(const Partial &trip, std::vector<Partial> &into) const {
    size_t before = into.size();
    // A release forces a wait only if nothing else can go on.
    for (bool releases : {false, true}) {
      for (unsigned step : plain_) {
        if (!isReady(trip, step) || (graph_[step].kind == Kind::Release) != releases)
          continue;
        Partial longer = trip;
        append(longer, step);
        appendBrief(longer);
        longer.bound = boundOf(longer);
        if (longer.registers <= machine_.registers)
          into.push_back(std::move(longer));
      }
      if (into.size() > before)
        return;
    }
  }

  /// Among equals, the one that has given the tensor cores the most work, and then the program's order.
  static std::vector<Partial> narrow(std::vector<Partial> trips) {
    std::ranges::stable_sort(trips, {}, [](const Partial &trip) { return std::pair(trip.bound, -trip.tensorFree); });
    std::vector<Partial> beam;
    for (Partial &trip : trips)
      if (beam.size() < beamWidth && llvm::none_of(beam, [&](const Partial &kept) { return kept.done == trip.done; }))
        beam.push_back(std::move(trip));
    return beam;
  }

  /// A slot is awaited just before its first use.
  llvm::SmallVector<unsigned, 32> withLateAcquires(llvm::SmallVector<unsigned, 32> order) const {
    for (size_t at = order.size(); at-- > 0;)
      if (unsigned step = order[at]; graph_[step].kind == Kind::Acquire)
        for (size_t next = at + 1; next < order.size() && !predecessors_[order[next]][step]; ++next)
          std::swap(order[next - 1], order[next]);
    return order;
  }

  /// `length` is one group's trip alone on the SM, and `times` when each step ends in it.
  int periodOf(int length, const std::vector<int> &times) const {
    auto total = [](const std::vector<int> &cycles) { return std::accumulate(cycles.begin(), cycles.end(), 0.0); };
    double busiest =
        machine_.groups * machine_.blocks * std::max(total(costs_.tensorCycles), total(costs_.threadCycles));
    double alone = length * (costs_.isLockstep ? machine_.groups : 1);
    // Groups that run freely fill most of each other's gaps.
    double period = std::cbrt(busiest * busiest * busiest + alone * alone * alone);
    double slowest = period;
    for (unsigned acquire : graph_.indices())
      for (unsigned release : graph_.indices()) {
        if (graph_[acquire].kind != Kind::Acquire || graph_[release].kind != Kind::Release ||
            graph_[acquire].batch != graph_[release].batch)
          continue;
        double held = double(times[release] - times[acquire]) / length + (late_[release] != late_[acquire] ? 1 : 0);
        slowest = std::max(slowest, (held * period + costs_.fillCycles[acquire]) / double(graph_[acquire].slots));
      }
    return static_cast<int>(std::min(slowest, 1e9));
  }

  const Graph &graph_;
  const Costs &costs_;
  const Machine &machine_;
  StepSet late_;
  /// The late steps and then the others, each in the program's order: always a valid order.
  llvm::SmallVector<unsigned, 32> plain_;
  std::vector<StepSet> predecessors_, ends_;
  /// The longest chain from each step's start to the trip's end.
  std::vector<int> tails_;
  /// Of each fragment, in the order of `plain_`.
  std::vector<llvm::SmallVector<unsigned, 8>> users_;
};

/// A cut makes one long step late, with all that follows it and with the waits for the slots that only those use.
llvm::SmallVector<StepSet> cutsOf(const Graph &graph, const Costs &costs) {
  llvm::SmallVector<StepSet> cuts = {StepSet()};
  for (unsigned first : llvm::reverse(graph.indices())) {
    if (graph[first].kind != Kind::Gemm && costs.threadCycles[first] <= briefCycles)
      continue;
    StepSet late = graph.withLateSlots(graph.withFollowers(StepSet().set(first)));
    bool leavesWork = llvm::any_of(graph.indices(), [&](unsigned step) {
      return !late[step] && (graph[step].kind == Kind::Gemm || costs.threadCycles[step] > briefCycles);
    });
    if (leavesWork && cuts.size() < maxCuts && !llvm::is_contained(cuts, late))
      cuts.push_back(late);
  }
  return cuts;
}

} // namespace

Candidate serialCandidate(const Graph &graph, const Costs &costs, const Machine &machine) {
  return Lister(graph, costs, machine, StepSet()).serial();
}

std::optional<Candidate> askedCandidate(const Graph &graph, const Costs &costs, Machine machine, const Asked &asked) {
  machine.registers = INT_MAX;
  Lister lister(graph, costs, machine, asked.late);
  lister.keepOrder(asked.ranks);
  return lister.best();
}

std::vector<Candidate> search(const Graph &graph, const Costs &costs, const Machine &machine, bool mayStage) {
  std::vector<Candidate> candidates;
  for (const StepSet &late : mayStage ? cutsOf(graph, costs) : llvm::SmallVector<StepSet>{StepSet()})
    if (std::optional<Candidate> best = Lister(graph, costs, machine, late).best())
      candidates.push_back(*best);
  std::ranges::stable_sort(candidates, {}, [](const Candidate &candidate) {
    return candidate.cycles * (candidate.schedule.late.any() ? 1 + leastGainOfStages : 1);
  });
  return candidates;
}

} // namespace tw::passes::schedule
