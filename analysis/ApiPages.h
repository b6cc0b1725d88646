// The pages of docs/api, built into the binaries: an entry for each name of TileLang.
//
// Invariant: the pages hold only prose. Parameter lists, and whether a name is supported, come from the front end.
#pragma once

#include "language/Surface.h"
#include "syntax/Tree.h"

namespace tw::analysis {

struct ApiParameter {
  std::string name;
  std::string label; ///< As a signature shows it: "dim=-1", "*extents".
  syntax::Passing passing = syntax::Passing::Either;
  std::string note; ///< Markdown. May be empty.

  /// Such a parameter is accepted, but neither listed nor offered.
  bool isIgnored() const { return llvm::StringRef(note).starts_with("Ignored"); }
  bool takesPosition() const { return passing <= syntax::Passing::PositionalOnly; }
  bool takesKeyword() const { return passing == syntax::Passing::Either || passing == syntax::Passing::KeywordOnly; }
};

struct ApiEntry {
  std::string name;      ///< "T.copy", "tilelang.jit", "tilelang.PassConfigKey.TL_DISABLE_WGMMA".
  std::string text;      ///< Markdown.
  llvm::StringRef topic; ///< The page that describes it, as in "tiles".
  std::vector<ApiParameter> parameters;
  language::NameSupport support;
  int rank = 0; ///< The lower, the more it is used.

  llvm::StringRef parent() const { return llvm::StringRef(name).rsplit('.').first; }
  llvm::StringRef lastName() const { return llvm::StringRef(name).substr(name.rfind('.') + 1); }
};

/// A call as it is shown, with where each parameter stands in it.
struct SignatureLabel {
  struct Span {
    const ApiParameter *parameter;
    size_t begin, end; ///< In bytes.
  };

  std::string text;
  std::vector<Span> spans;
};

/// By rank.
llvm::ArrayRef<ApiEntry> allApiEntries();
/// Takes any dotted path to the name: "T.copy" and "tilelang.language.copy" are the same.
std::optional<ApiEntry> findApiEntry(llvm::StringRef path);
/// The path by which the entries know a name or a module.
std::string usualApiPath(llvm::StringRef path);
/// The entry of a string such as "tl.enable_fast_math".
std::optional<ApiEntry> findPassConfig(llvm::StringRef key);

SignatureLabel signatureLabelOf(const ApiEntry &entry);
/// The signature, the text, the notes on parameters, and a remark if Tilewright does not support the name.
std::string markdownOf(const ApiEntry &entry);
/// What stands between each pair of backquotes.
llvm::SmallVector<llvm::StringRef> codeSpansOf(llvm::StringRef markdown);

} // namespace tw::analysis
