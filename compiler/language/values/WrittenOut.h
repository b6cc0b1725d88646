// Evaluates the expressions whose values follow from the source alone, whatever the program was given when it ran.
//
// Invariant: where that is in doubt, the answer is nothing.
#pragma once

#include "language/DTypes.h"
#include "python/Interpreter.h"
#include "syntax/Variables.h"

#include <map>

namespace tw::language {

class WrittenOut {
public:
  explicit WrittenOut(Interpreter &python) : python_(python) {}

  /// Literals, operators, and names that are assigned once, and such a value.
  std::optional<Value> evaluate(const Node &expression, python::SourceModule &module);
  /// Whether the expression reads the parameter, by itself or through the names of its function.
  bool dependsOn(const Node &expression, const Node &parameter, python::SourceModule &module);
  const syntax::Variables &variablesOf(const python::SourceModule &module);

private:
  std::optional<Value> valueOf(const Node &name, python::SourceModule &module);
  std::optional<Value> valueOf(const syntax::Variable &variable, python::SourceModule &module);

  Interpreter &python_;
  std::map<const python::SourceModule *, syntax::Variables> variables_;
  llvm::DenseMap<const syntax::Variable *, std::optional<Value>> values_;
  int depth_ = 0;
};

} // namespace tw::language
