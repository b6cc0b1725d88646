// What each step of a graph takes of an H100, in cycles of one warp group that has the SM to itself, and in registers.
//
// These are estimates. They rank schedules that are all right, and never decide whether one is.
#pragma once

#include "passes/schedule/Graph.h"

namespace tw::passes::schedule {

struct Costs {
  struct Fragment {
    int registers = 0;
    /// The steps that touch it, and those of them that need what it held.
    StepSet users, readers;
  };

  explicit Costs(const Graph &graph);

  /// For each step: how long it keeps the threads busy, and how long the tensor cores.
  std::vector<int> threadCycles, tensorCycles;
  /// For an `Acquire`: from the release of a slot until it is full again.
  std::vector<int> fillCycles;
  std::vector<Fragment> fragments;
  /// Of buffers that the block does not touch, and that keep their values through it.
  int idleRegisters = 0;
  /// The warp groups exchange data in each trip, so one cannot use the tensor cores while another computes.
  bool isLockstep = false;
};

/// From a wgmma's last cycle on the tensor cores until its wait returns.
constexpr int gemmLatencyCycles = 70;

} // namespace tw::passes::schedule
