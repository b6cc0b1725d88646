#include "lsp/Messages.h"

#include "support/Wire.h"

namespace tw::lsp {

std::string encode(const ToWorker &message) {
  std::string bytes;
  wire::put(bytes, message);
  return bytes;
}

std::string encode(const FromWorker &message) {
  std::string bytes;
  wire::put(bytes, message);
  return bytes;
}

ToWorker decodeToWorker(llvm::StringRef bytes) { return wire::take<ToWorker>(bytes); }

FromWorker decodeFromWorker(llvm::StringRef bytes) { return wire::take<FromWorker>(bytes); }

} // namespace tw::lsp
