// Compiles tile IR to thread IR and a launch plan. Callers need no MLIR.
#pragma once

#include "ir/Program.h"
#include "support/Diagnostic.h"
#include "support/Gpu.h"

#include <functional>
#include <map>
#include <optional>

namespace tw::passes {

/// What the compiler decided about one construct of the source.
struct Note {
  enum class Kind : uint8_t { Buffer, Copy, Gemm, Reduce, Loop, Schedule };

  Kind kind;
  Origin origin;
  std::string summary; ///< Short enough for the end of a line: "cp.async, 16 B".
  std::string detail;  ///< The reason, or a buffer's full layout. May be empty.
};

/// Who holds the elements of a fragment, or where those of a shared buffer lie. See passes/Placement.h.
struct Placement;

struct SharedBuffer {
  std::string name;
  Origin origin;
  int64_t offsetBytes = 0;
  int64_t slotBytes = 0;
  int64_t slots = 1;
  bool isBarrier = false;
  /// The statements between which its bytes are kept. Not known for the block's start, and for its end.
  SourceRange liveFrom, liveTo;
};

/// The columns of tensor memory that an allocation takes, or a view or overlay of one.
struct TmemBuffer {
  std::string name;
  Origin origin;
  int64_t firstColumn = 0;
  int64_t slotColumns = 0;
  int64_t slots = 1;
  std::string parent; ///< The allocation that it lies over; empty if it is one.
  /// As for `SharedBuffer`.
  SourceRange liveFrom, liveTo;
};

struct Role {
  std::string name;
  int firstThread = 0;
  int threads = 0;
  std::optional<int> registers; ///< After `setmaxnreg`, where it is used.
};

struct LaunchSummary {
  Origin origin;
  std::string kernel; ///< The CUDA function.
  std::string grid;   ///< As the author wrote it: "(8, 8)", with "?" for a size known only at launch.
  int threads = 0;    ///< With the warps that the compiler added.
  int64_t sharedBytes = 0;
  int estimatedRegisters = 0;
  std::vector<SharedBuffer> buffers;
  std::vector<Role> roles; ///< Empty when all threads run the same code.
  /// The fragment that takes the most registers, to which spills are charged; else the launch.
  Origin largestFragment;
  int64_t tmemColumns = 0; ///< What the block allocates: 0, or a power of two from 32 on.
  std::vector<TmemBuffer> tmemBuffers;
};

/// Overrides of choices that never change results. What is unset is left to the heuristics.
struct Tuning {
  std::optional<bool> persistent;
  std::optional<bool> stagedStores;
  std::optional<int> stages;
  std::optional<int> tileGroup;
  std::optional<int> blocksPerSm;
  /// The other choices, by the names that `set` takes.
  std::map<std::string, int, std::less<>> choices;

  std::optional<int> choice(std::string_view name) const {
    auto found = choices.find(name);
    return found == choices.end() ? std::nullopt : std::optional(found->second);
  }
  std::optional<int> mergedTrips;
  std::optional<bool> multicast;

  /// Sets one from "name=value", as in "persistent=0" or "tile-group=16".
  llvm::Error set(llvm::StringRef assignment);
};

struct Options {
  Tuning tuning;
  bool verifyEachPass = false;
  /// Says whether to go on. A compile that is stopped gives no program and no finding.
  std::function<bool(llvm::StringRef pass)> beforePass;
  /// Called with the IR after each pass of the first variant, in the order of `passNames`.
  std::function<void(llvm::StringRef pass, const std::string &text)> afterPass;
  /// Called with the layout of each fragment and shared buffer of the first variant.
  std::function<void(const Placement &)> onPlacement;
};

struct Compilation {
  /// Empty if there is an error or something unsupported; `diagnostics` then says what.
  ir::Program threadProgram;
  launch::LaunchPlan plan;
  /// These describe the first variant, and are filled as far as the compile got.
  std::vector<LaunchSummary> launches;
  std::vector<Note> notes;
  std::vector<Diagnostic> diagnostics;
};

/// Leaves `tileProgram` as it is.
Compilation compile(const ir::Program &tileProgram, const Gpu &gpu, const Options &options = {});

std::vector<llvm::StringRef> passNames();

} // namespace tw::passes
