// Splits a byte stream into the messages of LSP's base protocol: headers, an empty line, then Content-Length bytes.
//
// Invariant: memory stays bounded whatever arrives, and the message after a bad one is still read.
#pragma once

#include "llvm/Support/Error.h"

#include <optional>
#include <string>

namespace tw::lsp {

std::string frame(llvm::StringRef body);

class FrameReader {
public:
  static constexpr size_t mostBodyBytes = size_t{128} << 20;

  void feed(llvm::StringRef bytes);
  /// The next body, or nothing until more is fed. An error stands for one message that was dropped.
  llvm::Expected<std::optional<std::string>> next();

private:
  std::string buffer_;
  std::optional<size_t> bodyBytes_; ///< Set once the headers are read.
  size_t bytesToDrop_ = 0;
};

} // namespace tw::lsp
