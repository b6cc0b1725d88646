// Carries a profile's figures over to files that were edited after they were measured.
//
// Invariant: a figure stays only on a statement whose text is what was measured.
#pragma once

#include "profiler/Profile.h"

namespace tw::profiler {

/// Whether `after` has at least a third of the lines of `before`, so that it may be the same file.
bool resembles(llvm::StringRef before, llvm::StringRef after);

/// A Python file from the disk.
std::optional<std::string> readSource(const std::string &path);

/// The same profile with the present text of each source, and with its lines where they are now. An edited line keeps
/// its path and becomes line zero, so the shares of the others stay as they were. A source that is gone, or has become
/// another file altogether, stays as it was saved.
Profile followEdits(Profile profile,
                    llvm::function_ref<std::optional<std::string>(const std::string &path)> presentText = readSource);

} // namespace tw::profiler
