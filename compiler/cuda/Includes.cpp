#include "cuda/Includes.h"

#include "cuda/Cache.h"
#include "cuda/Toolkit.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <set>

namespace tw::cuda {
namespace {

using llvm::StringRef;
namespace path = llvm::sys::path;

constexpr Component headersComponent{"CUDA's headers, which foreign code needs,", "cuda_fp16.h", "nvidia-cuda-runtime",
                                     "cuda_runtime"};

/// Conditions are ignored and every match in every folder counts, so it sees more files than the compiler, never fewer.
class Scanner {
public:
  explicit Scanner(llvm::ArrayRef<std::string> folders) : folders_(folders) {}

  Included run(StringRef text) {
    scan(text, "");
    while (!pending_.empty()) {
      std::string file = pending_.pop_back_val();
      auto contents = llvm::MemoryBuffer::getFile(file);
      included_.isComplete &= static_cast<bool>(contents);
      if (!contents)
        continue;
      included_.hashes.emplace_back(file, hashContents((*contents)->getBuffer()));
      scan((*contents)->getBuffer(), path::parent_path(file));
    }
    return std::move(included_);
  }

private:
  void scan(StringRef text, StringRef ownFolder) {
    for (StringRef line : llvm::split(text, '\n')) {
      line = line.ltrim();
      if (!line.consume_front("#"))
        continue;
      line = line.ltrim();
      if (!line.consume_front("include"))
        line = line.split("__has_include").second.ltrim(" (");
      line.consume_front("_next");
      line = line.ltrim();
      if (line.consume_front("<") || line.consume_front("\""))
        add(line.take_until([](char letter) { return letter == '>' || letter == '"'; }), ownFolder);
      else if (!line.empty() && line.front() != ')')
        included_.isComplete = false;
    }
  }

  void add(StringRef name, StringRef ownFolder) {
    addFile(name);
    addFile(ownFolder + "/" + name);
    for (const std::string &folder : folders_)
      addFile(folder + "/" + name);
  }

  void addFile(const llvm::Twine &file) {
    llvm::SmallString<128> real;
    if (llvm::sys::fs::is_regular_file(file) && !llvm::sys::fs::real_path(file, real) &&
        seen_.insert(real.str().str()).second)
      pending_.push_back(file.str());
  }

  llvm::ArrayRef<std::string> folders_;
  std::set<std::string> seen_;
  llvm::SmallVector<std::string> pending_;
  Included included_;
};

} // namespace

llvm::Expected<std::vector<std::string>> findCudaHeaders() {
  llvm::Expected<std::string> header = findComponent(headersComponent);
  if (!header)
    return header.takeError();
  std::string folder = path::parent_path(*header).str();
  // Each of CUDA 12's wheels has a folder of its own.
  if (StringRef wheels = folder; wheels.consume_back("/cuda_runtime/include"))
    return std::vector{folder, wheels.str() + "/cuda_cccl/include", wheels.str() + "/cuda_nvcc/include"};
  return std::vector{folder, folder + "/cccl"};
}

llvm::ArrayRef<const char *> replacedHeaders() {
  static constexpr const char *names[] = {"algorithm",
                                          "assert.h",
                                          "cassert",
                                          "cfloat",
                                          "climits",
                                          "cmath",
                                          "cstddef",
                                          "cstdint",
                                          "cstdio",
                                          "cstdlib",
                                          "cstring",
                                          "float.h",
                                          "limits",
                                          "limits.h",
                                          "math.h",
                                          "stddef.h",
                                          "stdint.h",
                                          "stdio.h",
                                          "stdlib.h",
                                          "string.h",
                                          "type_traits",
                                          "utility",
                                          "cuda.h",
                                          "tl_templates/cuda/common.h",
                                          "tl_templates/cuda/copy.h",
                                          "tl_templates/cuda/cuda_fp8.h",
                                          "tl_templates/cuda/intrin.h",
                                          "tl_templates/cuda/math.h"};
  return names;
}

Included findIncluded(StringRef text, llvm::ArrayRef<std::string> folders) { return Scanner(folders).run(text); }

std::optional<std::string> fingerprintIncludes(StringRef text, llvm::ArrayRef<std::string> folders) {
  Included included = findIncluded(text, folders);
  std::string fingerprint;
  for (const auto &[file, hash] : included.hashes)
    fingerprint += file + " " + hash + "\n";
  return included.isComplete ? std::optional(fingerprint) : std::nullopt;
}

} // namespace tw::cuda
