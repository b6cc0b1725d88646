// What the runner measures on a GPU, as plain data.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tw::profiler {

struct Device {
  std::string name;
  int capability = 0; ///< Major * 10 + minor.
  int smCount = 0;
};

/// The warps that PC sampling found at one instruction.
struct InstructionSamples {
  std::string kernel;
  uint64_t offsetBytes = 0;
  /// By CUPTI's name for what the warp was doing, such as "selected" or "long_scoreboard". Each sample is in one.
  std::map<std::string, int64_t> byReason;
};

struct LaunchTimes {
  std::string kernel;
  std::vector<int64_t> nanoseconds; ///< One for each pass.
};

struct Measurement {
  Device device;
  std::vector<LaunchTimes> launches;
  std::vector<InstructionSamples> samples;
  /// Why there are no samples, and what to do about it. Empty when sampling worked.
  std::string samplingProblem;
};

} // namespace tw::profiler
