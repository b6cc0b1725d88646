#include "lsp/Framing.h"

#include "llvm/ADT/StringExtras.h"

namespace tw::lsp {
namespace {

constexpr llvm::StringLiteral lengthHeader = "Content-Length:";
constexpr llvm::StringLiteral endOfHeaders = "\r\n\r\n";
constexpr size_t mostHeaderBytes = 8192;

/// The header need not start a line: the body of a message that had no length may be in front of it.
std::optional<size_t> contentLength(llvm::StringRef headers) {
  size_t at = headers.rfind_insensitive(lengthHeader);
  size_t length = 0;
  if (at == llvm::StringRef::npos ||
      !llvm::to_integer(headers.substr(at + lengthHeader.size()).split('\r').first.trim(), length, 10))
    return std::nullopt;
  return length;
}

} // namespace

std::string frame(llvm::StringRef body) {
  return (lengthHeader + " " + llvm::Twine(body.size()) + endOfHeaders + body).str();
}

void FrameReader::feed(llvm::StringRef bytes) {
  size_t dropped = std::min(bytesToDrop_, bytes.size());
  bytesToDrop_ -= dropped;
  buffer_ += bytes.drop_front(dropped);
}

llvm::Expected<std::optional<std::string>> FrameReader::next() {
  if (!bodyBytes_) {
    size_t end = buffer_.find(endOfHeaders);
    if (end == std::string::npos) {
      buffer_.erase(0, buffer_.size() - std::min(buffer_.size(), mostHeaderBytes));
      return std::nullopt;
    }
    std::optional<size_t> length = contentLength(llvm::StringRef(buffer_).take_front(end));
    buffer_.erase(0, end + endOfHeaders.size());
    if (!length)
      return llvm::createStringError("a message has no valid Content-Length");
    if (*length > mostBodyBytes) {
      bytesToDrop_ = *length;
      feed(std::exchange(buffer_, {}));
      return llvm::createStringError("a message is larger than %zu MiB", mostBodyBytes >> 20);
    }
    bodyBytes_ = length;
  }
  if (buffer_.size() < *bodyBytes_)
    return std::nullopt;
  std::string body = buffer_.substr(0, *bodyBytes_);
  buffer_.erase(0, *bodyBytes_);
  bodyBytes_.reset();
  return body;
}

} // namespace tw::lsp
