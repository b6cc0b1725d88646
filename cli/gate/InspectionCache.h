// Keeps each file's inspection on disk, in tilewright/checks under $XDG_CACHE_HOME (else ~/.cache).
//
// Invariant: the cache can only save time. An entry counts only if this binary made it, with the same flags, and every
// file that it read or looked for is as it was. A damaged one is a miss. Any number of processes may share the cache.
#pragma once

#include "cli/gate/Inspection.h"

#include "llvm/ADT/StringMap.h"

namespace tw::cli {

class InspectionCache {
public:
  InspectionCache(const InspectionRequest &request, const Options &options);

  std::optional<Inspection> load(const FoundFile &file);
  /// Inspects the file, and keeps the result.
  Inspection fill(const FoundFile &file);
  /// Removes the entries that have long gone unused.
  void prune() const;

private:
  std::string keyOf(const FoundFile &file);
  uint64_t listingHashOf(const std::string &folder, bool descends);

  const InspectionRequest &request_;
  const Options &options_;
  std::string folder_; ///< Empty if there is nowhere to keep it.
  std::string recipe_;
  llvm::StringMap<uint64_t> fileHashes_, listingHashes_;
};

} // namespace tw::cli
