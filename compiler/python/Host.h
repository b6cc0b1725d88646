// A real Python that runs beside the interpreter. With one, the interpreter runs only traced bodies: it reads a
// module's names from the host, and leaves to it whatever it would otherwise model or call Unknown.
//
// Invariant: an exception in the host stops the task, as a `raise` does.
#pragma once

#include "python/Value.h"

namespace tw::python {

class SourceModule;

class Host : public Object {
public:
  /// Whether the value is only a handle to an object of the host's.
  virtual bool owns(Value value) const = 0;
  /// Calls the function of this name in `python/tilewright/_host.py`.
  virtual Value ask(StringRef operation, ArrayRef<Value> operands) = 0;
  /// A free variable, a module's name or a builtin, as it is now. Each function of the host's has a module of its own.
  virtual std::optional<Value> findGlobal(SourceModule &module, StringRef name) = 0;
  /// Sets a free variable of the module's function. Says whether it has one of this name.
  virtual bool setFree(SourceModule &module, StringRef name, Value value) = 0;
  /// The dict of a module's names.
  virtual Value globalsOf(SourceModule &module) = 0;
  /// The host's exception for what has stopped evaluation.
  virtual Value exceptionOf(Unknown &raised) = 0;
  /// Whether the host raised it, so that its class is known.
  virtual bool hasRaised(const Unknown &raised) const = 0;

  /// The exceptions that are being handled, the innermost last.
  std::vector<Unknown *> handled;
};

/// Null unless `attach` was called.
Host *hostOf(Interpreter &python);
void attach(Interpreter &python, Host &host);

/// Whether the host has the same kind of value, and knows more of its attributes than we do.
bool isPlainData(Value value);

} // namespace tw::python
