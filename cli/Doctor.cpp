// `tl-analyze doctor`: what this machine and a runner have, what they lack, and how to get it.
#include "cli/ReportJson.h"
#include "cli/RunnerFlags.h"
#include "cli/Terminal.h"
#include "cuda/Toolkit.h"
#include "launch/DriverVersion.h"
#include "support/Process.h"
#include "support/PythonProgram.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

namespace tw::cli {
namespace {

/// What is there, or an error that says how to get it.
using Finding = llvm::Expected<std::string>;

enum class Status : uint8_t { Found, Missing, Skipped };
TW_JSON_ENUM(Status, Found, Missing, Skipped)

struct Check {
  std::string name;
  std::string neededFor;
  bool isOptional = true; ///< Kernels can be timed without it.
  Status status = Status::Skipped;
  std::string detail; ///< What is there, or how to get it.
};

/// The checks of this machine, or of one runner.
struct Section {
  std::string runner;
  std::vector<Check> checks;

  /// Returns whether it was found.
  bool add(Check check, Finding found) {
    check.status = found ? Status::Found : Status::Missing;
    check.detail = found ? *found : llvm::toString(found.takeError());
    return checks.emplace_back(std::move(check)).status == Status::Found;
  }

  /// Looks only if there is no `obstacle`.
  bool addUnless(llvm::StringRef obstacle, Check check, llvm::function_ref<Finding()> find) {
    if (obstacle.empty())
      return add(std::move(check), find());
    check.detail = obstacle.str();
    checks.push_back(std::move(check));
    return false;
  }
};

/// Importing TileLang takes seconds, so only the packages' records are read. Nothing comes from the current folder.
constexpr llvm::StringLiteral pythonProbe = R"(
import sys
sys.path[:] = [folder for folder in sys.path if folder]
import importlib.metadata, importlib.util
print("python", sys.version.split()[0])
for name in ("numpy", "tilelang"):
    if importlib.util.find_spec(name):
        print(name, next((found.version for found in importlib.metadata.distributions(name=name)), "from source"))
)";

Finding findProgram(llvm::StringRef name, const llvm::Twine &remedy) {
  llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName(name);
  if (path && llvm::sys::fs::can_execute(*path))
    return *path;
  return llvm::createStringError("there is no " + name + (name.contains('/') ? ". " : " on the PATH. ") + remedy);
}

Finding findCacheFolder() {
  llvm::SmallString<128> folder;
  if (!llvm::sys::path::cache_directory(folder) || !llvm::sys::path::is_absolute(folder))
    return llvm::createStringError("there is none. Set XDG_CACHE_HOME to the absolute path of a folder");
  llvm::sys::path::append(folder, "tilewright");
  std::error_code error = llvm::sys::fs::create_directories(folder);
  if (!error)
    error = llvm::sys::fs::access(folder + "/", llvm::sys::fs::AccessMode::Write);
  if (error)
    return llvm::createStringError(folder + " cannot be written (" + error.message() +
                                   "). Set XDG_CACHE_HOME to another folder");
  return folder.str().str();
}

/// Gives the interpreter's path, and fills `versions` by lower-case name.
Finding probePython(const std::string &name, llvm::StringMap<std::string> &versions) {
  constexpr llvm::StringLiteral remedy = "Name a Python 3 with --python or TILEWRIGHT_PYTHON";
  Finding path = findProgram(choosePython(name), remedy);
  if (!path)
    return path;
  llvm::Expected<ProcessResult> result = runProcess({*path, "-c", pythonProbe}, [](llvm::raw_ostream &) {});
  if (!result)
    return result.takeError();
  for (llvm::StringRef line : llvm::split(result->output->getBuffer(), '\n'))
    versions[line.split(' ').first] = line.split(' ').second.str();
  if (result->status != 0 || !versions.contains("python"))
    return llvm::createStringError(*path + " does not work as Python 3.8 or newer. " + remedy);
  return path;
}

void checkPython(Section &section, const std::string &name) {
  llvm::StringMap<std::string> versions;
  Finding found = probePython(name, versions);
  std::string path = found ? *found : "";
  if (found)
    *found = versions["python"] + ", " + path;
  bool hasPython = section.add({"Python", "--reference, input functions and upstream's compiler"}, std::move(found));
  auto addPackage = [&](Check check, llvm::StringRef package) {
    section.addUnless(hasPython ? "" : "there is no Python to look in", std::move(check), [&]() -> Finding {
      if (versions.contains(package))
        return versions[package];
      return llvm::createStringError("this Python lacks it. Run `" + path + " -m pip install " + package + "`");
    });
  };
  addPackage({"NumPy", "--reference and input functions"}, "numpy");
  addPackage({"TileLang", "profiling and comparing with upstream's compiler"}, "tilelang");
}

Finding describeNvrtc() {
  Finding version = cuda::nvrtcVersion();
  if (!version)
    return version;
  return *version + ", " + llvm::cantFail(cuda::findComponent(cuda::nvrtcComponent));
}

Section checkThisMachine(const std::string &python) {
  Section section;
  section.add({"NVRTC", "build, register counts and all that runs on a GPU", false}, describeNvrtc());
  section.add({"nvdisasm", "showing SASS"}, cuda::findComponent(cuda::nvdisasmComponent));
  section.add({"tl-clang", "checking foreign CUDA"},
              findProgram(programFolder() + "/tl-clang", "Build it with `./dev build`"));
  checkPython(section, python);
  section.add({"cache folder", "compiling each kernel only once"}, findCacheFolder());
  section.add({"ssh", "--runner ssh:HOST"}, findProgram("ssh", "Install OpenSSH's client"));
  section.add({"srun", "--runner slurm"}, findProgram("srun", "--runner ssh:HOST+slurm uses a login node's"));
  return section;
}

Finding describeGpu(profiler::Runner &runner) {
  llvm::Expected<profiler::Device> device = runner.device();
  if (!device)
    return device.takeError();
  return llvm::formatv("{0}, sm_{1}, {2} SMs", device->name, device->capability, device->smCount);
}

/// The runner's driver must load what this machine's NVRTC makes.
Finding describeDriver(profiler::Runner &runner) {
  Finding found = runner.find(profiler::Need::Driver);
  std::optional<cuda::Toolkit> toolkit = llvm::expectedToOptional(cuda::findNvrtc());
  if (found && toolkit && toolkit->major == 13 && llvm::StringRef(*found).contains("CUDA 12."))
    return llvm::createStringError("it " + *found + ", which is too old for NVRTC 13's cubins. " +
                                   launch::cureForDriver12);
  return found;
}

Section checkRunner(profiler::Runner &runner) {
  using profiler::Need;
  Section section{runner.address().runner};
  bool hasRunner = section.add({"tl-runner", "launching kernels", false}, runner.find(Need::Runner));
  auto unless = [&](bool isMet, llvm::StringRef obstacle) -> llvm::StringRef {
    if (!hasRunner)
      return "there is no runner to ask";
    return isMet ? "" : obstacle;
  };
  if (!runner.address().simulatedCard.empty()) {
    section.addUnless(unless(true, ""), {"simulator", "--on sim", false}, [&] { return describeGpu(runner); });
    return section;
  }
  bool hasDriver = section.addUnless(unless(true, ""), {"driver", "all that runs on a GPU", false},
                                     [&] { return describeDriver(runner); });
  bool hasGpu = section.addUnless(unless(hasDriver, "there is no driver to ask"),
                                  {"GPU", "all that runs on a GPU", false}, [&] { return describeGpu(runner); });
  bool hasCupti = section.addUnless(unless(true, ""), {"CUPTI", "profile, compare and tune", false},
                                    [&] { return runner.find(Need::Cupti); });
  section.addUnless(unless(hasGpu && hasCupti, "trying them takes a GPU and CUPTI"),
                    {"counters", "PC samples and hardware counters; times and timelines work without"},
                    [&] { return runner.find(Need::CounterPermission); });
  return section;
}

void print(const Section &section) {
  constexpr int statusWidth = 9;
  constexpr int nameWidth = 14;
  constexpr int indent = 2 + statusWidth + nameWidth;
  Terminal terminal = Terminal::out();
  terminal.write(section.runner.empty() ? "This machine" : "Runner " + section.runner, Style::Bold).endLine();
  for (const Check &check : section.checks) {
    bool isMissing = check.status == Status::Missing;
    Style style = check.status == Status::Found ? Style::Green : Style::Dim;
    if (isMissing)
      style = check.isOptional ? Style::Yellow : Style::Red;
    std::string status = profiler::nameOf(check.status);
    terminal.pad(2).write(status, style).pad(statusWidth - widthOf(status));
    terminal.write(check.name).pad(nameWidth - widthOf(check.name));
    std::string text = check.detail;
    if (isMissing)
      text += (check.isOptional ? ".\nOnly needed for " : ".\nNeeded for ") + check.neededFor + ".";
    for (auto [index, line] : llvm::enumerate(wrap(text, std::max(terminal.width() - indent, indent))))
      terminal.pad(index == 0 ? 0 : indent).write(line).endLine();
  }
  llvm::outs().flush();
}

class DoctorCommand : public Command {
public:
  const char *name() const override { return "doctor"; }
  const char *summary() const override { return "Say what is installed, what is missing, and how to get it"; }

  void declare(Arguments &arguments) override {
    where_.declareRunner(arguments);
    arguments.choice("--on", where_.on, {"gpu", "sim"}, "Check the runner's GPU, or only that it can simulate");
    arguments.option("--python", "PATH", python_, "The Python to check; else $TILEWRIGHT_PYTHON, or python3",
                     Arguments::Optional);
  }

  llvm::Expected<ExitCode> run(const Options &options) override {
    llvm::Expected<std::vector<profiler::Runner>> runners =
        where_.openAll(options.gpu ? *options.gpu : *findTarget("sm_90a"));
    if (!runners)
      return runners.takeError();
    report(checkThisMachine(python_), options);
    // Each is let go before the next is asked, which may wait for the same GPU.
    for (profiler::Runner &waiting : *runners) {
      profiler::Runner runner = std::move(waiting);
      report(checkRunner(runner), options);
    }
    if (options.json)
      printJson(llvm::json::Object{{"checks", std::move(checks_)}, {"isReady", lacks_.empty()}});
    else
      printSummary();
    return lacks_.empty() ? ExitCode::Clean : ExitCode::Incomplete;
  }

private:
  void report(const Section &section, const Options &options) {
    for (const Check &check : section.checks) {
      if (check.status == Status::Missing && !check.isOptional && !llvm::is_contained(lacks_, check.name))
        lacks_.push_back(check.name);
      checks_.push_back(llvm::json::Object{{"name", check.name},
                                           {"runner", section.runner.empty() ? nullptr : jsonText(section.runner)},
                                           {"status", profiler::nameOf(check.status)},
                                           {"detail", jsonText(check.detail)},
                                           {"neededFor", check.neededFor},
                                           {"isOptional", check.isOptional}});
    }
    if (!options.json)
      print(section);
  }

  void printSummary() const {
    Terminal terminal = Terminal::out();
    terminal.endLine();
    if (lacks_.empty())
      return terminal.write(where_.isSimulated() ? "Ready to simulate kernels." : "Ready to measure kernels.")
          .endLine();
    terminal.write("Not ready to measure kernels. Missing: " + llvm::join(lacks_, ", ") + ".").endLine();
    terminal.write("check, show, layout, ir, `run --on sim` and the editor need none of these.").endLine();
    if (where_.runners.empty() && (llvm::is_contained(lacks_, "driver") || llvm::is_contained(lacks_, "GPU")))
      terminal.write("For a GPU elsewhere, try `tl-analyze doctor --runner ssh:HOST`.").endLine();
  }

  RunnerFlags where_;
  std::string python_;
  llvm::json::Array checks_;
  std::vector<std::string> lacks_;
};

} // namespace

std::unique_ptr<Command> createDoctorCommand() { return std::make_unique<DoctorCommand>(); }

} // namespace tw::cli
