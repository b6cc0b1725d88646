#include "cli/gate/Shelf.h"

#include "support/Wire.h"

#include <unistd.h>

namespace tw::cli {

void Shelf::put(size_t index, std::string bytes) {
  if (!file_ || pwrite(fileno(file_.get()), bytes.data(), bytes.size(), end_) != std::ssize(bytes)) {
    items_[index] = {.bytes = std::move(bytes)};
    return;
  }
  items_[index] = {end_, bytes.size()};
  end_ += std::ssize(bytes);
}

void Shelf::put(size_t index, const Inspection &inspection) {
  std::string bytes;
  wire::put(bytes, inspection);
  put(index, std::move(bytes));
}

llvm::Error Shelf::takeAll(llvm::function_ref<void(size_t, Inspection)> take) {
  for (auto &[index, item] : std::exchange(items_, {})) {
    std::string bytes = std::move(item.bytes);
    if (item.offset >= 0) {
      bytes.resize(item.size);
      if (pread(fileno(file_.get()), bytes.data(), bytes.size(), item.offset) != std::ssize(bytes))
        return fail(ExitCode::InternalFault, "a temporary file cannot be read back");
    }
    llvm::StringRef rest = bytes;
    take(index, wire::take<Inspection>(rest));
  }
  return llvm::Error::success();
}

} // namespace tw::cli
