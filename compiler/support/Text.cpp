#include "support/Text.h"

#include "llvm/Support/FormatVariadic.h"

namespace tw {

std::string formatBytes(int64_t bytes) {
  if (bytes < 1024)
    return llvm::formatv("{0} B", bytes);
  std::string kib = llvm::formatv("{0:f2}", static_cast<double>(bytes) / 1024);
  return (llvm::StringRef(kib).rtrim('0').rtrim('.') + " KiB").str();
}

std::string formatShape(llvm::ArrayRef<int64_t> shape) {
  return llvm::formatv("({0}{1})", llvm::make_range(shape.begin(), shape.end()), shape.size() == 1 ? "," : "");
}

std::string formatCount(int64_t count, llvm::StringRef noun) {
  return llvm::formatv("{0} {1}{2}", count, noun, count == 1 ? "" : "s");
}

} // namespace tw
