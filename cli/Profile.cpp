// `tl-analyze profile`: measures a kernel or opens a saved profile, and shows it on the source.
#include "cli/Profile.h"

#include "cli/Inputs.h"
#include "cli/Launching.h"
#include "cli/ProfileMeasuring.h"
#include "cli/ProfileSetup.h"
#include "cli/ReportJson.h"
#include "cli/RunnerFlags.h"
#include "cli/Terminal.h"
#include "profiler/Perfetto.h"
#include "profiler/ProfileEdits.h"
#include "profiler/ProfileFile.h"
#include "profiler/upstream/Upstream.h"
#include "support/Files.h"

#include "llvm/Support/FileSystem.h"

#include <set>

namespace tw::cli {
namespace {

using profiler::Profile;

std::string relativeToHere(const std::string &path) {
  llvm::SmallString<256> here;
  llvm::StringRef rest = path;
  return !llvm::sys::fs::current_path(here) && rest.consume_front(here) && rest.consume_front("/") ? rest.str() : path;
}

class ProfileCommand : public Command {
public:
  const char *name() const override { return "profile"; }
  const char *summary() const override {
    return "Measure a kernel on a GPU, line by line; or rank all the kernels of a program: profile -- COMMAND";
  }

  void declare(Arguments &arguments) override {
    arguments.positional("FILE", path_, "A Python file with a kernel, or a saved .tlprofile");
    arguments.option("-o,--output", "OUT.tlprofile", output_, "Save the profile; it opens with no GPU",
                     Arguments::Optional);
    arguments.option("--html", "OUT.html", page_, "Write the profile as one page", Arguments::Optional);
    arguments.flag("--timeline", wantsTimeline_, "Also record what each warp role does when");
    arguments.option("--perfetto", "OUT.json", trace_, "Record the timeline, and write it for Perfetto",
                     Arguments::Optional);
    arguments.flag("--quick", isQuick_, "Take only the time and PC samples, and skip the slower counters");
    arguments.flag("--as-measured", showsAsMeasured_,
                   "Show a saved profile on its own text, whatever was edited since");
    arguments.choice("--compiler", compiler_, {"tilewright", "upstream"},
                     "Whose binary to measure; upstream runs your file with the installed TileLang");
    inputs_.declare(arguments);
    where_.declare(arguments);
  }

  llvm::Expected<ExitCode> run(const Options &options) override {
    if (llvm::Error error = checkFlags(options))
      return error;
    return isSaved() ? open(options) : launch(options);
  }

private:
  bool isSaved() const { return llvm::StringRef(path_).ends_with(profiler::profileSuffix); }

  bool isUpstream() const { return compiler_ == "upstream"; }
  bool wantsTimeline() const { return wantsTimeline_ || !trace_.empty(); }

  llvm::Error checkFlags(const Options &options) const {
    if (!output_.empty() && !llvm::StringRef(output_).ends_with(profiler::profileSuffix))
      return fail(ExitCode::BadUsage, "-o takes a name that ends in .tlprofile, not '" + output_ + "'");
    for (const auto &[flag, path] : {std::pair{"--html", page_}, {"--perfetto", trace_}})
      if (llvm::StringRef(path).ends_with(".py") || llvm::sys::fs::equivalent(path, path_) ||
          (!path.empty() && llvm::count(llvm::ArrayRef{output_, page_, trace_}, path) > 1))
        return fail(ExitCode::BadUsage,
                    llvm::Twine(flag) + " would overwrite '" + path + "'; give it a file of its own");
    if (isSaved() &&
        (wantsTimeline_ || isQuick_ || isUpstream() || !inputs_.paths.empty() || !inputs_.function.empty() ||
         !where_.runners.empty() || where_.isSimulated() || !options.definitions.empty()))
      return fail(ExitCode::BadUsage, "a saved profile is only shown; to measure again, name the kernel's Python file");
    if (isUpstream() && (wantsTimeline() || where_.isSimulated()))
      return fail(ExitCode::BadUsage, "the timeline and the simulator need a kernel that Tilewright compiles, so they "
                                      "cannot go with --compiler upstream");
    if (showsAsMeasured_ && !isSaved())
      return fail(ExitCode::BadUsage, "--as-measured is for a saved .tlprofile");
    return llvm::Error::success();
  }

  llvm::Expected<ExitCode> open(const Options &options) const {
    llvm::Expected<Profile> saved = profiler::readProfile(path_, std::string("."));
    if (!saved)
      return saved.takeError();
    profiler::renamePaths(*saved, relativeToHere);
    Profile shown = showsAsMeasured_ ? *saved : profiler::followEdits(*saved);
    if (llvm::Error error = present(*saved, shown, llvm::json::Object{{"files", llvm::json::Array()}}, options))
      return error;
    return ExitCode::Clean;
  }

  llvm::Expected<ExitCode> launch(const Options &options) {
    Progress progress(options);
    // What the function prints, and the compiler's findings, must not land on a line of progress.
    progress.report(inputs_.function.empty() ? "compiling" : "making the inputs, and compiling");
    progress.clear();
    if (llvm::Error error = inputs_.load(path_, options))
      return error;
    Setup setup(inputs_, where_);
    // Upstream may well compile what our passes cannot.
    KernelRequest request{.path = path_,
                          .stage = isUpstream() ? Stage::Traced : where_.stage(),
                          .isChecked = !isUpstream(),
                          .inputs = inputs_.shapes()};
    request.afterCompile = [&](const analysis::KernelBuild &compiled) { setup.start(compiled); };
    llvm::Expected<LoadedKernel> ours = loadKernel(request, options);
    if (!ours)
      return ours.takeError();
    llvm::Expected<Stand> stand = setup.finish(ours->build, progress, options);
    if (!stand)
      return stand.takeError();
    std::optional<profiler::upstream::Build> upstream;
    if (isUpstream()) {
      progress.report("compiling with upstream TileLang");
      if (llvm::Error error = buildUpstream(*ours, options).moveInto(upstream))
        return error;
    }

    llvm::Expected<Profile> profile = measureAll(*ours, upstream, *stand, progress);
    progress.clear();
    if (!profile)
      return gpuFailure(profile.takeError(), options);
    analysis::FileReport report{.path = path_, .kernels = {(upstream ? upstream->kernel : ours->build).report}};
    if (llvm::Error error = present(*profile, *profile, toJson(report, {.hints = true}), options))
      return error;
    return ours->exitCode == ExitCode::Clean && isIncomplete(*profile) ? ExitCode::Incomplete : ours->exitCode;
  }

  llvm::Expected<profiler::upstream::Build> buildUpstream(LoadedKernel &ours, const Options &options) const {
    // Where our passes succeed, they tell which line each launch is on.
    analysis::KernelBuild compiled = ours.build;
    analysis::compile(compiled, {.tuning = options.tuning});
    if (compiled.report.status == analysis::Status::Compiled)
      ours.build = std::move(compiled);
    std::set<std::string> paths = {path_};
    for (const cuda::Site &site : ours.build.source.sites)
      paths.insert(site.origin.range.file);
    for (const std::string &path : paths)
      if (!options.unsaved.empty() && language::readFromDisk(path).value_or("") != ours.sources.textOf(path).text())
        return fail(ExitCode::BadUsage, "upstream reads the files on the disk; save " + path + " first");
    llvm::Expected<profiler::upstream::Build> built = profiler::upstream::build(ours.build, inputs_.python);
    if (!built)
      return gpuFailure(built.takeError());
    return built;
  }

  llvm::Expected<Profile> measureAll(LoadedKernel &ours, const std::optional<profiler::upstream::Build> &upstream,
                                     Stand &stand, Progress &progress) const {
    const analysis::KernelBuild &kernel = upstream ? upstream->kernel : ours.build;
    const launch::Arguments &arguments = *stand.arguments;
    profiler::Job job = where_.jobFor(kernel);
    std::optional<int> seed = inputs_.paths.empty() ? std::optional(inputs_.seed) : std::nullopt;
    Profile profile{.compiler = {compiler_, upstream ? upstream->version : TILEWRIGHT_VERSION},
                    .inputs = inputs_.describe(),
                    .inputOrigin = {seed, inputs_.paths, inputs_.function},
                    .device = stand.device,
                    .cache = job.cache};
    if (upstream) {
      job.conventions = upstream->conventions;
      if (llvm::Error error = upstream->check(arguments))
        return error;
    }
    if (llvm::Error error = describeKernel(profile, kernel, arguments))
      return error;
    if (llvm::Error error =
            measure(profile, {kernel, arguments, stand.runner, job, progress, !isQuick_, wantsTimeline()}))
      return error;
    if (upstream)
      llvm::append_range(profile.timing.conditions.warnings, upstream->remarks);
    auto textOf = [&](const std::string &path) { return ours.sources.textOf(path).text(); };
    profiler::addSources(profile, textOf);
    profiler::interpret(profile, ours.build, arguments);
    // The reading may name lines of other files.
    profiler::addSources(profile, textOf);
    return profile;
  }

  /// The counters are extras, but the lines' shares are what was asked for.
  bool isIncomplete(const Profile &profile) const {
    return llvm::any_of(profile.gaps,
                        [](const profiler::Gap &gap) { return gap.what == "samples" || gap.what == "timeline"; });
  }

  llvm::Error writeTrace(const Profile &profile) const {
    if (!profile.timeline)
      return fail(ExitCode::Incomplete, "there is no timeline to write to '" + trace_ + "'" +
                                            (isSaved() ? "; profile the kernel again with --timeline" : ""));
    std::map<std::string, analysis::SourceText> texts;
    for (const profiler::SourceFile &source : profile.sources)
      texts.try_emplace(source.path, source.text);
    std::string trace = profiler::toPerfetto(
        *profile.timeline, [&](const profiler::SourceLine &line) { return texts[line.path].line(line.line).str(); });
    return writeFile(trace_, [&](llvm::raw_ostream &out) { out << trace; });
  }

  /// A file that cannot be written costs neither the other files nor what is printed.
  llvm::Error present(const Profile &measured, const Profile &shown, llvm::json::Object document,
                      const Options &options) const {
    profiler::ProfileView view = viewOf(shown);
    llvm::Error errors = output_.empty() ? llvm::Error::success() : profiler::writeProfile(output_, measured);
    if (!page_.empty())
      errors = llvm::joinErrors(std::move(errors), writeFile(page_, [&](auto &out) { writePage(out, view); }));
    if (!trace_.empty())
      errors = llvm::joinErrors(std::move(errors), writeTrace(shown));
    if (options.json) {
      document["profile"] = profileJson(shown, view);
      printJson(std::move(document));
    } else {
      printProfile(view);
    }
    for (const std::string &notice : view.notices)
      printNotice(notice);
    return errors;
  }

  std::string path_;
  std::string output_;
  std::string page_;
  std::string trace_;
  std::string compiler_ = "tilewright";
  bool wantsTimeline_ = false;
  bool isQuick_ = false;
  bool showsAsMeasured_ = false;
  Inputs inputs_;
  RunnerFlags where_;
};

} // namespace

std::unique_ptr<Command> createProfileCommand() { return std::make_unique<ProfileCommand>(); }

} // namespace tw::cli
