#include "cli/CompareRevision.h"

#include "cli/Command.h"
#include "cli/Sources.h"
#include "support/Process.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <filesystem>

namespace tw::cli::compare {
namespace {

namespace fs = std::filesystem;

class Repository {
public:
  Repository(std::string git, std::string folder) : git_(std::move(git)), folder_(std::move(folder)) {}

  /// Fails with what git said.
  llvm::Expected<std::string> ask(llvm::ArrayRef<llvm::StringRef> words, llvm::StringRef input = "") const {
    llvm::SmallVector<llvm::StringRef> command = {git_, "-C", folder_};
    llvm::append_range(command, words);
    llvm::Expected<ProcessResult> result = runProcess(command, [&](llvm::raw_ostream &out) { out << input; });
    if (!result)
      return result.takeError();
    if (result->status != 0)
      return llvm::createStringError(llvm::StringRef(result->errors).trim().split('\n').first);
    return result->output->getBuffer().str();
  }

  /// `path` is from the top of the work tree.
  std::optional<std::string> read(const std::string &commit, const std::string &path) const {
    if (path.find_first_of("\r\n") != std::string::npos)
      return std::nullopt;
    std::optional<std::string> reply =
        llvm::expectedToOptional(ask({"cat-file", "--batch", "--follow-symlinks"}, commit + ":" + path + "\n"));
    if (!reply)
      return std::nullopt;
    // "HASH blob SIZE", or "symlink SIZE" for a link that leads out of the repository, and then as many bytes.
    auto [header, body] = llvm::StringRef(*reply).split('\n');
    auto [kind, sizeText] = header.rsplit(' ');
    size_t size = 0;
    if (!llvm::to_integer(sizeText, size))
      return std::nullopt;
    if (kind == "symlink")
      return language::readFromDisk((fs::path(folder_) / body.take_front(size).str()).string());
    return kind.ends_with(" blob") ? std::optional(body.take_front(size).str()) : std::nullopt;
  }

  /// Nothing for a path outside the work tree, or in a repository within it.
  std::optional<std::string> pathWithin(const std::string &file) const {
    fs::path path = absolutePath(file);
    // The work tree may be reached through a link, while links within it must be followed as they were then.
    std::error_code error;
    for (fs::path folder = path.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
      if (fs::equivalent(folder, folder_, error))
        return path.lexically_relative(folder).string();
      if (fs::exists(folder / ".git", error))
        return std::nullopt;
    }
    fs::path real = fs::weakly_canonical(path, error).lexically_relative(folder_);
    return real.empty() || *real.begin() == ".." ? std::nullopt : std::optional(real.string());
  }

private:
  std::string git_;
  std::string folder_;
};

} // namespace

llvm::Expected<Revision> openCommit(const std::string &name, const std::string &path) {
  llvm::ErrorOr<std::string> git = llvm::sys::findProgramByName("git");
  if (!git)
    return fail(ExitCode::BadUsage, "comparing against the revision '" + name + "' needs git, which is not on PATH");
  llvm::Expected<std::string> top =
      Repository(*git, llvm::sys::path::parent_path(absolutePath(path)).str()).ask({"rev-parse", "--show-toplevel"});
  if (!top)
    return fail(ExitCode::BadUsage, "cannot compare against the revision '" + name + "' of " + path + " (" +
                                        llvm::toString(top.takeError()) +
                                        "); --against also takes a .py file or `upstream`, and --with other values");
  Repository repository(*git, llvm::StringRef(*top).drop_back().str());
  // In two steps, since ":/message" would take the suffix for its own.
  auto resolve = [&](const std::string &object) {
    auto hash =
        llvm::expectedToOptional(repository.ask({"rev-parse", "--verify", "--quiet", "--end-of-options", object}));
    return llvm::StringRef(hash.value_or("")).trim().str();
  };
  std::string commit = resolve(name);
  commit = commit.empty() || !llvm::all_of(commit, llvm::isHexDigit) ? "" : resolve(commit + "^{commit}");
  if (commit.empty())
    return fail(ExitCode::BadUsage,
                "'" + name + "' is neither a file nor a commit of the repository that holds " + path);

  auto known = std::make_shared<std::map<std::string, std::optional<std::string>>>();
  Revision revision{commit, [repository, commit, known](const std::string &file) {
                      auto [entry, isNew] = known->try_emplace(absolutePath(file));
                      if (isNew) {
                        std::optional<std::string> within = repository.pathWithin(file);
                        entry->second = within ? repository.read(commit, *within) : language::readFromDisk(file);
                      }
                      return entry->second;
                    }};
  return revision;
}

llvm::Expected<Revision> openRevision(const std::string &name, const std::string &path) {
  llvm::Expected<Revision> revision = openCommit(name, path);
  if (revision && !revision->read(path))
    return fail(ExitCode::BadUsage, path + " is not in " + name + "; commit it, or compare against another revision");
  return revision;
}

} // namespace tw::cli::compare
