// `# <typecheck> name=value, ...` comments, as tilelang-lsp reads them.
//
// Invariant: a value is a literal, a name or `a.b`, so evaluating one runs nothing.
#pragma once

#include "syntax/Tree.h"

namespace tw::syntax {

struct Directive {
  SourceRange range;
  /// A bare name or `a.b` has become a String.
  std::vector<std::pair<llvm::StringRef, const Node *>> values;
  std::unique_ptr<Tree> tree; ///< Owns the values.

  /// The last value of a name, or null.
  const Node *find(llvm::StringRef name) const;
};

/// In source order. What cannot be read is dropped with a warning.
std::vector<Directive> readDirectives(const Tree &file, std::vector<Diagnostic> &diagnostics);

} // namespace tw::syntax
