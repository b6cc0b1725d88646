// Keeps the inspections that are done in a file with no name, so that they take no memory while workers run.
//
// Invariant: nothing is lost if the file cannot be written; what does not fit there stays in memory.
#pragma once

#include "cli/gate/Inspection.h"

#include <cstdio>

namespace tw::cli {

class Shelf {
public:
  /// `bytes` are an inspection's, from `wire::put`.
  void put(size_t index, std::string bytes);
  void put(size_t index, const Inspection &inspection);
  /// Gives each once, in the order of their indices.
  llvm::Error takeAll(llvm::function_ref<void(size_t index, Inspection)> take);

private:
  struct Item {
    off_t offset = -1; ///< In the file, or -1.
    size_t size = 0;
    std::string bytes;
  };

  std::unique_ptr<std::FILE, int (*)(std::FILE *)> file_{std::tmpfile(), std::fclose};
  off_t end_ = 0;
  std::map<size_t, Item> items_;
};

} // namespace tw::cli
