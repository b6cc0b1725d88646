// The file that holds a library's compiled kernels for the Python package; docs/bundles.md gives its format.
//
// Invariant: its bytes follow from its entries alone, in whatever order they come.
#pragma once

#include "llvm/Support/JSON.h"

#include <map>

namespace tw::exports {

/// One kernel, for one set of values and one card. All its text is UTF-8.
struct BundleEntry {
  std::string file; ///< From the project's root.
  std::string kernel;
  std::map<std::string, std::string> values; ///< As Python writes them.
  std::string gpu;
  std::string key;                            ///< As in `analysis::Identity`.
  std::map<std::string, std::string> headers; ///< The same, with the project's paths from the folder of `file`.
  std::string sourceSha256;
  /// If its config won a recorded tuning: for each of its calls, how many elements the tensors had in all.
  std::vector<int64_t> wonAt;
  std::string plan; ///< As JSON.
  std::string cubin;
};

struct Bundle {
  std::string compiler;
  std::string nvrtc;
  std::string missing; ///< What the package does about a kernel that is not here: "compile" or "error".
  std::vector<BundleEntry> entries;
};

/// Gives the index that it wrote.
llvm::json::Object writeBundle(llvm::raw_ostream &out, Bundle bundle);

/// Of any version.
bool startsAsBundle(llvm::StringRef bytes);

} // namespace tw::exports
