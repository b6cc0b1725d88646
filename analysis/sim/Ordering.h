// Happens-before among the threads of one cluster and their asynchronous work, as vector clocks.
//
// An agent is something that accesses memory in its own order: a thread, a thread's cp.async or TMA-store queue, a
// warp's wgmma queue, or the TMA loads of one mbarrier. Each access is stamped with its agent's tick, and comes before
// whatever a thread does once its clock has reached that tick. An asynchronous access bears the tick of its group or
// phase, which no clock reaches until somebody waits for it: so it is live from issue to wait, however it was run.
//
// Invariant: ticks start at 1, and the threads of a warp are consecutive agents that start on a multiple of 32.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace tw::sim {

using Agent = uint32_t;
using Tick = uint32_t;
using LaneMask = uint32_t;

struct Stamp {
  Agent agent;
  Tick tick;
};

class Clock {
public:
  bool hasSeen(Stamp stamp) const { return stamp.agent < seen_.size() && seen_[stamp.agent] >= stamp.tick; }
  /// Whether a proxy fence came after the stamp.
  bool hasFenced(Stamp stamp) const { return stamp.agent < fenced_.size() && fenced_[stamp.agent] >= stamp.tick; }

  void see(Stamp stamp);
  void join(const Clock &other);
  /// Puts a proxy fence after all that `ordered` has seen.
  void fence(const Clock &ordered);

  /// The latest `Machine::teamSteps` at which a barrier's clock was signalled. It orders nothing.
  int64_t step = 0;

private:
  std::vector<Tick> seen_;
  std::vector<Tick> fenced_;
};

class Ordering {
public:
  /// The agents that belong to one thread.
  enum class Channel : uint8_t { Program, Copies, Stores };

  explicit Ordering(int blocks = 0, int threadsEach = 0);

  Agent agentOf(Channel channel, int thread) const { return static_cast<int>(channel) * stride_ + thread; }
  /// An agent that belongs to no one thread.
  Agent addAgent() { return nextAgent_++; }
  std::optional<int> threadOf(Agent agent) const;
  /// TMA and wgmma use the asynchronous proxy. Threads and cp.async use the generic one.
  bool isAsyncProxy(Agent agent) const { return agent >= agentOf(Channel::Stores, 0); }

  /// The stamp of what `thread` does, or starts on one of its queues, now.
  Stamp now(Channel channel, int thread) const;
  bool isBefore(Stamp stamp, int thread) const;
  bool isFencedBefore(Stamp stamp, int thread) const { return clocks_[thread]->hasFenced(stamp); }
  /// What a thread knows now of other agents. It does not change afterwards.
  std::shared_ptr<const Clock> clockOf(int thread) const { return clocks_[thread]; }

  /// Gives a stamp that all the work so far on one of a thread's queues comes before, and no later work.
  Stamp cut(Channel queue, int thread) { return {agentOf(queue, thread), ++committed_[agentOf(queue, thread)]}; }
  void commit(Channel queue, int thread) { groups_[agentOf(queue, thread)].push_back(cut(queue, thread).tick); }
  /// Completes all but the last `pending` groups.
  void wait(Channel queue, int thread, unsigned pending);

  /// Adds to `target` all that the lanes have done or know of.
  void release(int warp, LaneMask lanes, Clock &target);
  void acquire(int warp, LaneMask lanes, const Clock &source);
  void fence(int warp, LaneMask lanes);

private:
  /// Changes the lanes' clocks, once for each set of lanes that share one.
  void update(int warp, LaneMask lanes, llvm::function_ref<void(Clock &, LaneMask)> change);
  LaneMask sharersOf(int warp, LaneMask lanes) const;

  int stride_;
  Agent nextAgent_;
  /// A thread's clock leaves out its own agents, so that lanes which synchronise together can share one.
  std::vector<std::shared_ptr<const Clock>> clocks_;
  std::vector<Tick> releases_; ///< For each warp. It is the tick of its threads.
  std::vector<Tick> committed_;
  std::vector<Tick> completed_;
  std::vector<std::vector<Tick>> groups_; ///< The last tick of each that no wait has covered.
};

} // namespace tw::sim
