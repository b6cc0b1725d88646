#include "lsp/features/Sightings.h"

#include <array>

namespace tw::lsp {

llvm::StringRef textOf(const Snapshot &snapshot, const SourceRange &range) {
  const analysis::SourceText &source = snapshot.source;
  return llvm::StringRef(source.text()).slice(source.offsetOf(range.begin), source.offsetOf(range.end));
}

bool stillReads(const Snapshot &snapshot, const SourceRange &place, const language::Sighting &sighting) {
  return place.isKnown() &&
         textOf(snapshot, place) == llvm::StringRef(sighting.name).substr(sighting.name.rfind('.') + 1);
}

llvm::StringRef nameOf(language::MemoryScope scope) {
  constexpr std::array names = {"global", "shared", "fragment", "local", "tensor memory"};
  return names[static_cast<size_t>(scope)];
}

llvm::StringRef describeStaleness(const Snapshot &snapshot) {
  return snapshot.isCurrent ? "This describes older text: the kernel does not compile as it stands."
                            : "This describes older text: the last edit is being compiled.";
}

} // namespace tw::lsp
