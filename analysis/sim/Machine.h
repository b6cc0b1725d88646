// What every launch of a run shares, and what a launch needs whichever dialect it is in.
//
// Invariant: only the first fault is kept, and nothing runs after the instruction that raised it.
#pragma once

#include "analysis/sim/Memory.h"
#include "analysis/sim/Routine.h"
#include "analysis/sim/Simulator.h"

#include "llvm/ADT/DenseSet.h"

namespace tw::sim {

class Team;

/// Global memory and the findings. It borrows the bytes of the tensors, and gives them back when it ends.
class Device {
public:
  Device(const launch::Signature &signature, launch::Arguments &arguments, const Options &options);
  ~Device();
  Device(const Device &) = delete;
  Device &operator=(const Device &) = delete;

  Memory &tensor(int parameter) { return tensors_[parameter]; }
  /// The poison for memory that messages call `description`.
  Poison poisonFor(const std::string &description);
  const std::string &describe(Poison poison) const { return poisonSources_[poison]; }

  const launch::Signature &signature;
  launch::Arguments &arguments;
  const Options &options;
  std::vector<Diagnostic> findings;
  bool hasFault = false;

private:
  std::vector<Memory> tensors_;
  std::vector<std::string> poisonSources_;
};

/// Runs the blocks of one launch, one after another.
class Machine {
public:
  Machine(Device &device, const Routine &routine) : device_(device), routine_(routine) {}
  virtual ~Machine() = default;

  virtual llvm::Error run() = 0;
  /// Carries out the dialect's instruction that `team` is at. Returns false if the team must wait and try again.
  virtual bool execute(Team &team) = 0;

  bool hasFault() const { return device_.hasFault; }
  /// Reports on the instruction that `team` is at, naming the block and, if given, the thread of a lane.
  void fault(Code code, const Team &team, std::optional<int> lane, const llvm::Twine &message,
             std::vector<RelatedPlace> related = {});
  /// Counts work, and returns whether the block has any allowance left.
  bool spend(int64_t steps) { return (steps_ += steps) <= device_.options.maxSteps; }
  void faultOnSteps(const Team &team);

protected:
  /// Calls `runBlock` for each block that the options select.
  llvm::Error runGrid(const std::array<int64_t, 3> &grid);
  virtual void runBlock() = 0;

  void faultAt(Code code, uint32_t site, const llvm::Twine &message, std::vector<RelatedPlace> related = {});
  /// Call after writing to a tensor. Poisoned bytes become garbage, with one warning for each line.
  void checkStored(const Team &team, int lane, int parameter, int64_t offset, int64_t bytes);
  std::string describePlace(const Team &team, std::optional<int> lane) const;
  std::string describeBlock() const;

  Device &device_;
  const Routine &routine_;
  std::array<int64_t, 3> grid_{};
  std::array<int64_t, 3> block_{};

private:
  int64_t steps_ = 0;
  llvm::DenseSet<const void *> warnedLocations_;
};

} // namespace tw::sim
