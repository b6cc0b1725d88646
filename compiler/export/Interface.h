// A kernel's parameters as C sees them, for the header and the launcher to agree on.
#pragma once

#include "export/Export.h"

#include <map>

namespace tw::exports {

/// A file of `runtime/`, by its stem.
llvm::StringRef runtimeFile(llvm::StringRef stem);
std::string quoted(llvm::StringRef text);

class Interface {
public:
  /// Where an input gives a symbol its value.
  struct Source {
    size_t input;
    const char *field; ///< Of `tw_tensor`.
    size_t axis;
  };

  explicit Interface(const launch::Signature &signature);

  bool isAllocated(size_t index) const;
  bool hasOutputs() const;
  /// Only an address is taken: of a bare pointer, or of a tensor that is never touched and gives no size.
  bool isUnchecked(size_t index) const;
  std::string declareLaunch() const;
  std::string declareOutputs() const;

  /// As C that may fail `call`.
  std::string evaluate(const launch::Expr &expr) const;
  /// The same, as an array of them.
  std::string evaluate(llvm::ArrayRef<launch::Expr> exprs) const;

  const launch::Signature &signature;
  llvm::ArrayRef<launch::Parameter> parameters;
  Identifiers names;
  std::map<size_t, Source> sources; ///< By symbol. The caller passes the others.

private:
  /// With `allocated` for the type of each output.
  std::vector<std::string> declare(llvm::StringRef allocated) const;
};

} // namespace tw::exports
