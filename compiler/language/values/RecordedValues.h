// The values that one record gives a kernel.
//
// Invariant: the source wins. A record supplies what the program passed and what cannot be evaluated, and never a
// constant, a default, or an argument that is written out at the call.
#pragma once

#include "language/Records.h"
#include "language/Session.h"

namespace tw::language {

/// "outer.inner" or "Class.method", with "#2" after that of the second `def` to have it; and "" for the root.
llvm::DenseMap<const Node *, std::string> qualifiedNames(const syntax::Tree &tree);

/// Those that are for this kernel. Calls that failed come last.
std::vector<const Record *> recordsOf(const RecordFile &file, const KernelDefinition &kernel,
                                      const llvm::DenseMap<const Node *, std::string> &names);

/// Makes the interpreter's values from a record's JSON (RecordDecoder.cpp). What it cannot make is Unknown.
class RecordDecoder {
public:
  RecordDecoder(Session &session, std::string root) : session_(session), root_(std::move(root)) {}

  Value decode(const llvm::json::Value &value);
  /// The names live as long as the interpreter.
  python::Members decodeAll(const llvm::json::Object *fields);
  /// Null if the file is gone.
  python::SourceModule *moduleAt(StringRef file);

private:
  Value make(const llvm::json::Value &value);
  Value makeTagged(StringRef kind, const llvm::json::Value &content);
  Value findNamed(const llvm::json::Object &where);
  Value makeObject(const llvm::json::Object &content);
  StringRef keep(StringRef name);

  Session &session_;
  std::string root_;
  llvm::StringMap<Value> symbols_;
};

class RecordedValues {
public:
  /// If the record has globals, this sets them in the session's module, which must then serve no other kernel.
  RecordedValues(Session &session, const RecordFile &file, const Record &record, const KernelDefinition &kernel);

  struct Passed {
    CallRecord call; ///< Its node is the call in the source, if that is still there.
    llvm::StringSet<> writtenOut;
    llvm::StringSet<> opaque; ///< The arguments that a record cannot hold, such as a lambda.
    python::Members defaults; ///< As they were when it was recorded.
    python::Members tuned;    ///< The values of the tuner's winner.
    bool isCalledOnceByOuter = false;
  };

  /// Null if the record does not have the call of this `def`.
  const Passed *passedTo(const Node &definition) const;
  std::optional<SourcedValue> find(const Node &definition, StringRef name) const;
  bool has(StringRef name) const;
  bool hasOpaqueArguments() const;
  /// The index of the autotune config that won, if it is still among them.
  std::optional<size_t> findWinner(const Node &definition, ArrayRef<Value> configs) const;
  /// For a kernel whose configs cannot be evaluated.
  std::optional<SourcedValue> findTuned(const Node &definition, StringRef name) const;
  /// A run-time argument.
  std::optional<SourcedValue> findLaunched(StringRef name) const;
  /// What `tilelang.compile` was given.
  const CompileOptions &options() const { return options_; }
  const SourceRange &range() const { return range_; }

  /// Gives the names that could not be evaluated the values that they had.
  void fillGaps(python::Scope *scope) const;
  /// The notice for a default that has been edited, and that the record's `value` keeps from counting.
  std::optional<Diagnostic> checkDefault(const Node &definition, const Node &parameter, Value fallback,
                                         Value value) const;
  /// The same for the defaults of the functions that made the calls.
  std::vector<Diagnostic> callerNotices;

private:
  void readCall(const Node &definition, const llvm::json::Object &fields, const Node *outer);
  void setGlobals(const python::Members &globals);

  Session &session_;
  RecordDecoder decoder_;
  SourceRange range_;
  llvm::DenseMap<const Node *, Passed> calls_;
  python::Members launch_, names_;
  CompileOptions options_;
};

} // namespace tw::language
