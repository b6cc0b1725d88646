#include "cli/Fixing.h"

#include "analysis/fixes/Trial.h"
#include "cli/Kernels.h"
#include "support/Files.h"

#include "llvm/Support/FileSystem.h"

#include <set>

namespace tw::cli {
namespace {

namespace fs = llvm::sys::fs;

std::string realPathOf(const std::string &path) {
  llvm::SmallString<128> real;
  return fs::real_path(path, real) ? path : real.str().str();
}

llvm::Error rewrite(const std::string &path, llvm::StringRef text) {
  if (!fs::can_write(path))
    return fail(ExitCode::BadUsage, "cannot fix '" + path + "': it is not writable");
  return writeFile(path, [&](llvm::raw_ostream &out) { out << text; });
}

} // namespace

llvm::Expected<std::vector<Diagnostic>> fixFiles(llvm::ArrayRef<FoundFile> files, const Options &options) {
  std::set<std::string> editable;
  for (const FoundFile &file : files)
    editable.insert(realPathOf(file.path));
  std::vector<Diagnostic> mended;
  for (const FoundFile &file : files) {
    Sources sources;
    llvm::Expected<language::Request> request = requestFor({.path = file.path}, options, sources);
    if (!request)
      return request.takeError();
    analysis::Repair repair = analysis::repair(
        *request, options.tuning, [&](const std::string &path) { return editable.contains(realPathOf(path)); });
    for (const auto &[path, text] : repair.files)
      if (llvm::Error error = rewrite(path, text))
        return error;
    llvm::append_range(mended, repair.mended);
  }
  return mended;
}

} // namespace tw::cli
