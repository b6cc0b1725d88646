// Converts between the compiler's places and the protocol's: columns in code units, and URIs for paths.
#pragma once

#include "analysis/SourceText.h"
#include "support/Source.h"

namespace tw::lsp {

/// What a column counts.
enum class Encoding : uint8_t { Utf8, Utf16 };

/// Both count from 0. A byte-order mark is a character like any other.
struct EditorPosition {
  int line = 0;
  int character = 0;
  bool operator==(const EditorPosition &) const = default;
};

/// A place past the end of its line, or of the text, is that end.
EditorPosition toEditor(const analysis::SourceText &source, Position position, Encoding encoding);
size_t offsetOf(const analysis::SourceText &source, EditorPosition position, Encoding encoding);

/// What is not a `file:` URI, such as an untitled buffer, gets a path of its own in no real folder.
std::string pathOf(llvm::StringRef uri);
std::string uriOf(llvm::StringRef path);

} // namespace tw::lsp
