// Runs compiled kernels through `tl-runner`, on this machine or another.
//
// Invariant: this process never loads the CUDA driver, so a kernel that faults or hangs ends only the runner.
#pragma once

#include "cuda/Nvrtc.h"
#include "launch/Arguments.h"
#include "launch/Convention.h"
#include "profiler/Measurement.h"

#include <functional>
#include <memory>

namespace tw::profiler {

/// The error for a kernel that faulted or ran past the time limit. Test for it with `error.isA<KernelFailure>()`.
class KernelFailure : public llvm::ErrorInfo<KernelFailure, llvm::StringError> {
public:
  static inline char ID = 0; // NOLINT(readability-identifier-naming): LLVM looks for this name.

  explicit KernelFailure(const llvm::Twine &message, std::string watched = "", bool isHang = false)
      : ErrorInfo(message, llvm::inconvertibleErrorCode()), watched(std::move(watched)), isHang(isHang) {}

  /// The bytes of `Job::watchedParameter` when the kernel ended. Empty if there is none, or they were lost.
  std::string watched;
  /// It passed the time limit, or the simulator found a deadlock.
  bool isHang;
};

constexpr int defaultTimeLimitSeconds = 20;

struct Job {
  const launch::LaunchPlan &plan;
  /// A card that is newer than the plan's target runs the PTX. The simulator needs none of it.
  const cuda::Binary &binary;
  /// How long one pass over the launches may take.
  int timeLimitSeconds = defaultTimeLimitSeconds;
  /// What the simulator runs. Empty for the binary of another compiler.
  ir::Program threadProgram;
  Cache cache = Cache::Flushed;
  /// A tensor that is kept in the host's memory, where it outlives a kernel that faults or hangs.
  std::optional<int> watchedParameter;
  /// For the binary of another compiler.
  launch::Conventions conventions;
};

struct Address {
  /// "local", "ssh:HOST", "slurm:OPTION,OPTION" and the like; see Route.h.
  std::string runner = "local";
  /// The card that the simulator stands in for there. Empty for the real GPU.
  std::string simulatedCard;
};

/// How many passes to time.
enum class Effort : uint8_t {
  Glance, ///< A few, after a short warm-up: for one trial of many, or one turn of several that alternate.
  Full,
};

/// What a runner's machine must have.
enum class Need : uint8_t { Runner, Driver, Cupti, CounterPermission };
TW_JSON_ENUM(Need, Runner, Driver, Cupti, CounterPermission)

template <class Found>
struct WithCode {
  Found found;
  /// The code that the offsets are into. It is the driver's, where the card ran the PTX.
  std::string cubin;
};

/// Each call fails with `cuda::Unavailable` (no connection, driver, GPU or permission, or a card that cannot run the
/// target or hold the tensors: exit 3), with `KernelFailure` (exit 1), or with a plain error (the values do not fit
/// the plan: exit 2). After any failure the next call works, with a new process. Every pass starts from `arguments`.
/// One thread at a time may use a runner.
class Runner {
public:
  /// Starts nothing yet. Fails if the address is not well formed.
  static llvm::Expected<Runner> at(const Address &address);
  Runner(Runner &&) noexcept;
  Runner &operator=(Runner &&) noexcept;
  ~Runner();

  const Address &address() const;
  /// `listener` hears of what takes long, such as a wait in Slurm's queue, on the thread that waits.
  void onStatus(std::function<void(llvm::StringRef)> listener);
  /// Says what is there, or fails with how to get it. It launches nothing.
  llvm::Expected<std::string> find(Need need);
  llvm::Expected<Device> device();
  /// Runs the launches once, and copies every tensor that the kernel may write back into `arguments`.
  /// `echo` gets what the kernel prints.
  llvm::Error run(const Job &job, launch::Arguments &arguments, llvm::raw_ostream *echo = nullptr);
  llvm::Expected<Timing> time(const Job &job, const launch::Arguments &arguments, Effort effort = Effort::Full);
  /// Times, and copies back as `run` does the tensors of the last pass.
  llvm::Expected<Timing> timeAndRead(const Job &job, launch::Arguments &arguments, Effort effort = Effort::Full);

  // No run is timed in a process that has done one of these. They are quickest in this order, and not simulated.

  /// `passNanoseconds` is how long a pass takes.
  llvm::Expected<WithCode<Samples>> sample(const Job &job, const launch::Arguments &arguments, int64_t passNanoseconds);
  llvm::Expected<Counters> count(const Job &job, const launch::Arguments &arguments);
  llvm::Expected<WithCode<std::vector<InstructionTraffic>>> traffic(const Job &job, const launch::Arguments &arguments);

private:
  class Link;
  explicit Runner(std::unique_ptr<Link> link);

  std::unique_ptr<Link> link_;
};

} // namespace tw::profiler
