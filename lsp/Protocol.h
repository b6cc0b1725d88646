// The parts of LSP 3.17 that the server reads and writes, to and from JSON.
#pragma once

#include "lsp/Coordinates.h"
#include "lsp/InlayHints.h"

#include "llvm/Support/JSON.h"

namespace tw::lsp {

struct EditorRange {
  EditorPosition start;
  EditorPosition end;
};

/// What the editor said that it can do.
struct Capabilities {
  Encoding encoding = Encoding::Utf16;
  bool refreshesHints = false;
};

/// Any of the protocol's ways to name a document. The text comes only when it is opened.
struct DocumentItem {
  std::string uri;
  std::optional<int64_t> version;
  std::optional<std::string> text;
};

struct TextChange {
  std::optional<EditorRange> range; ///< Else the whole text.
  std::string text;
};

/// The parameters of any `textDocument/` message, as far as it has them.
struct DocumentParams {
  DocumentItem document;
  std::vector<TextChange> changes;
  std::optional<EditorRange> range;
};

Capabilities readCapabilities(const llvm::json::Value &initializeParams);
llvm::Expected<DocumentParams> readDocumentParams(const llvm::json::Value &params);

/// A file as the editor knows it.
struct EditorFile {
  std::string uri;
  analysis::SourceText source;
};

llvm::json::Value initializeResult(Encoding encoding);
/// `findFile` is asked for the file of each related place.
llvm::json::Value toJson(const Diagnostic &finding, const analysis::SourceText &source, Encoding encoding,
                         llvm::function_ref<const EditorFile &(const std::string &path)> findFile);
llvm::json::Value toJson(const InlayHint &hint, const analysis::SourceText &source, Encoding encoding);

} // namespace tw::lsp
