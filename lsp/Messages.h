// What the server and a worker process say to each other.
//
// A CompileJob is answered by Traced, then by a Compiled for each traced kernel from `firstKernel` on; before Traced
// the worker may ask for files. An AssembleJob is answered by an Assembly.
#pragma once

#include "analysis/Build.h"

#include <variant>

namespace tw::lsp {

struct CompileJob {
  std::string path;
  std::string text;
  size_t firstKernel = 0;
};

struct AssembleJob {
  cuda::Source source; ///< Only what NVRTC reads, so it does not change when the kernel only moves.
  std::string target;
};

struct FileWanted {
  std::string path;
};

struct FileAnswer {
  std::optional<std::string> text; ///< If the editor has the file open.
};

struct Traced {
  analysis::FileReport report;
  std::vector<std::string> usageErrors;
};

struct Compiled {
  size_t kernel = 0;
  analysis::KernelReport report;
  AssembleJob next;
};

using ToWorker = std::variant<CompileJob, AssembleJob, FileAnswer>;
using FromWorker = std::variant<FileWanted, Traced, Compiled, analysis::Assembly>;

std::string encode(const ToWorker &message);
std::string encode(const FromWorker &message);
ToWorker decodeToWorker(llvm::StringRef bytes);
FromWorker decodeFromWorker(llvm::StringRef bytes);

} // namespace tw::lsp
