// List scheduling of a graph for each way of cutting it into two stages.
//
// Invariant: the work is bounded by constants and the graph's size, and the same graph gives the same result.
#pragma once

#include "passes/schedule/Asked.h"
#include "passes/schedule/Costs.h"

namespace tw::passes::schedule {

struct Machine {
  int groups = 1;    ///< The warp groups of a block that run the steps.
  int blocks = 1;    ///< On an SM.
  int registers = 0; ///< That a thread has for its buffers.
};

struct Candidate {
  Schedule schedule;
  /// From one trip to the next, with all the groups on the SM at work.
  int cycles = 0;
  int registers = 0;
};

/// The program's order, with a wait after each gemm.
Candidate serialCandidate(const Graph &graph, const Costs &costs, const Machine &machine);

/// The author's order, whatever registers it takes; nothing if it puts a step before one that it depends on.
std::optional<Candidate> askedCandidate(const Graph &graph, const Costs &costs, Machine machine, const Asked &asked);

/// The best order that was found for each cut that fits the registers, the fastest first. With `mayStage` false there
/// is one cut, in which nothing is late.
std::vector<Candidate> search(const Graph &graph, const Costs &costs, const Machine &machine, bool mayStage);

} // namespace tw::passes::schedule
