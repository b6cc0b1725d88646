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

/// Samples by CUPTI's name for what the warp was doing, such as "selected" or "long_scoreboard". Each is in one.
using ReasonCounts = std::map<std::string, int64_t>;

/// The warps that PC sampling found at one instruction.
struct InstructionSamples {
  std::string kernel;
  uint64_t offsetBytes = 0;
  ReasonCounts byReason;
};

struct LaunchTimes {
  std::string kernel;
  std::vector<int64_t> nanoseconds; ///< One for each pass.
};

struct Samples {
  std::vector<InstructionSamples> instructions;
  int64_t dropped = 0; ///< Taken, but lost by the hardware before they had an address.
};

struct Measurement {
  Device device;
  std::vector<LaunchTimes> launches;
  Samples samples;
  /// The code that the samples are offsets into. It is the driver's, where the card ran the PTX.
  std::string cubin;
  /// Why there are no samples, and what to do about it. Empty when sampling worked.
  std::string samplingProblem;
};

} // namespace tw::profiler
