#include "export/Bundle.h"

#include "support/Gpu.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SHA256.h"

namespace tw::exports {
namespace {

using llvm::json::Object;

constexpr int version = 1;
constexpr llvm::StringLiteral opening = R"({"format":"tilewright-bundle",)";

std::string sha256Of(llvm::StringRef bytes) {
  return llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(bytes)), /*LowerCase=*/true);
}

/// The bytes after the index. Each part is there once, however many entries have it.
class Parts {
public:
  Object add(llvm::StringRef bytes) {
    std::string sha256 = sha256Of(bytes);
    auto [known, isNew] = offsets_.try_emplace(sha256, size_);
    if (isNew) {
      inOrder_.push_back(bytes);
      size_ += std::ssize(bytes);
    }
    return Object{{"offset", known->second}, {"bytes", std::ssize(bytes)}, {"sha256", std::move(sha256)}};
  }

  llvm::ArrayRef<llvm::StringRef> inOrder() const { return inOrder_; }

private:
  std::map<std::string, int64_t> offsets_;
  std::vector<llvm::StringRef> inOrder_;
  int64_t size_ = 0;
};

Object objectOf(const std::map<std::string, std::string> &texts) {
  Object object;
  for (const auto &[name, text] : texts)
    object[name] = text;
  return object;
}

auto orderOf(const BundleEntry &entry) {
  return std::tie(entry.file, entry.kernel, entry.values, entry.gpu, entry.key, entry.headers);
}

} // namespace

Object writeBundle(llvm::raw_ostream &out, Bundle bundle) {
  llvm::sort(bundle.entries,
             [](const BundleEntry &left, const BundleEntry &right) { return orderOf(left) < orderOf(right); });
  Parts parts;
  llvm::json::Array entries;
  for (const BundleEntry &entry : bundle.entries)
    entries.push_back(Object{{"file", entry.file},
                             {"kernel", entry.kernel},
                             {"values", objectOf(entry.values)},
                             {"gpu", entry.gpu},
                             {"target", findGpu(entry.gpu)->target},
                             {"key", entry.key},
                             {"headers", objectOf(entry.headers)},
                             {"sourceSha256", entry.sourceSha256},
                             {"wonAt", entry.wonAt},
                             {"plan", parts.add(entry.plan)},
                             {"cubin", parts.add(entry.cubin)}});
  llvm::json::Value index = Object{{"compiler", bundle.compiler},
                                   {"nvrtc", bundle.nvrtc},
                                   {"missing", bundle.missing},
                                   {"entries", std::move(entries)}};
  std::string text = llvm::formatv("{0}\n", index);
  out << opening << R"("version":)" << version << R"(,"indexSha256":")" << sha256Of(text) << "\"}\n" << text;
  for (llvm::StringRef bytes : parts.inOrder())
    out << bytes;
  return std::move(*index.getAsObject());
}

bool startsAsBundle(llvm::StringRef bytes) { return bytes.starts_with(opening); }

} // namespace tw::exports
