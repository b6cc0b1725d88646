// Finds the places where a program silently means something other than it seems to, by watching it being traced.
// The rules are in the Trap*.cpp files; these are the points at which the front end tells them what it does.
//
// Invariant: watching changes nothing that a kernel computes, and each expression gets a code at most once.
#pragma once

#include "language/Tracer.h"

namespace tw::language::traps {

/// Follows the names, statements and calls of every trace from now on.
void watch(Interpreter &python);
/// Reports what could be decided only once the function had been traced and its pass configs were known.
void finishTrace(Tracer &tracer);

/// The block of `tracer.lifetime()` has just been entered.
void enterBlock(Tracer &tracer, mlir::Block &block);
void noteStore(Tracer &tracer, Expr &element, Expr &value);
void noteUse(Tracer &tracer, Expr &expr);
/// `known` are the function's other run-time sizes.
void checkSymbol(Tracer &tracer, const Expr &symbol, ArrayRef<Expr *> known);
/// `operation` is absent for the two sides of a conditional expression.
void checkOperands(Interpreter &python, std::optional<Operation> operation, Expr &left, Expr &right);
/// Plain Python asks whether an `==` or `!=` is true.
void checkIdentity(Interpreter &python, const Expr &comparison);
/// A `while` in traced code has a condition that is not a run-time value.
void checkHostWhile(Interpreter &python, Value condition);

/// The point has just taken the other side's extents.
void checkOrigin(Call &call, const Region &point, bool isSource);
/// The follower is about to take the decider's extents. `hasGrown` says that one of them was stretched to pair them.
void checkExtents(Call &call, const Region &decider, const Region &follower, bool destDecides, StringRef sizes,
                  bool hasGrown);
/// A line to add to a finding about the length of a slice such as `A[-8:]`; else empty.
std::string explainOpenEnd(const Region &region);
void reportDroppedStrides(Call &call, const Buffer &source);
void reportFragmentSlice(Call &call, const Region &source);
/// `call` gave the arguments `given`, one of which is a key of `config`.
void checkSkippedTuning(Interpreter &python, const python::Function &kernel, const python::Dict &config,
                        const Node *call, const python::Members &given);

/// For a kernel that could not be traced: adds the findings that its source shows whatever its values are.
void checkWithoutValues(const Node &definition, std::vector<Diagnostic> &findings);

} // namespace tw::language::traps
