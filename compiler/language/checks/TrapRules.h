// What the Trap*.cpp files share among themselves.
#pragma once

#include "language/checks/Traps.h"
#include "syntax/Edits.h"

namespace tw::language::traps {

/// Whether this is the first time that a code is claimed for a node.
bool claim(Interpreter &python, Code code, const Node &node);
/// Null if the place has had this code, is in our own library, or may not run.
Diagnostic *report(Interpreter &python, Code code, const python::Site &site, const llvm::Twine &message);
/// Runs `work` when the trace ends.
void defer(Interpreter &python, std::function<void(Tracer &)> work);

inline std::string ticked(const Node &node) { return "`" + syntax::quote(node) + "`"; }
/// What the node's file calls `T.name`.
inline std::string spell(const Node &node, StringRef name) {
  return syntax::languageAliasOf(*node.tree) + "." + name.str();
}
/// The findings that are made both from a trace and from the source alone.
inline std::string droppedMessage(StringRef operation, StringRef function) {
  return ("TileLang drops this `T." + operation + "`, because `" + function +
          "` is a plain function and not a `@T.macro`\nTilewright carries it out, so the two compute different things.")
      .str();
}
constexpr StringRef emptyParallelMessage =
    "this loop never runs: `T.Parallel` takes extents, not a start and a stop, and its first is 0";

Edit castEdit(const Node &node, DType dtype);
/// The expression that was written for a parameter, without its keyword; null if it was not written out.
const Node *writtenFor(const Call &call, StringRef parameter);
/// Whether the running function names `name` anywhere after `node`.
bool isMentionedAfter(Interpreter &python, StringRef name, const Node &node);
inline Expr *behindLets(Expr *expr) { return expr->definition ? behindLets(expr->definition) : expr; }

// TrapNames.cpp
void noteRead(Tracer &tracer, const Node &name, Value value);
void noteBinding(Tracer &tracer, StringRef name, Value value);
void checkItemUpdate(Tracer &tracer, const Node &statement);
void checkReturn(Tracer &tracer, const Node &statement);
// TrapLoads.cpp
void noteKept(Tracer &tracer, Value value);
void checkPlaces(Tracer &tracer, Call &call);
// TrapNumbers.cpp
void checkStoredValue(Interpreter &python, const Buffer &buffer, Expr &value, const Node *written);
void checkAnnotation(Interpreter &python, const Node &statement);
void checkMathCall(Call &call, Expr &result);
void checkPrecision(Call &call);
// TrapCopies.cpp
void checkSingleElement(Tracer &tracer, Call &call);
// TrapCalls.cpp
/// Whether TileLang's function only builds an expression, which a traced statement must then emit.
bool onlyBuildsExpression(StringRef name);
void checkCall(Tracer &tracer, Call &call, Value result);

} // namespace tw::language::traps
