// Evaluates the host subset of Python by walking its tree. It touches nothing outside itself but the file reader.
//
// A mistake gives an Unknown and is logged, and evaluation goes on. Only `raise`, a failed `assert`, a mistake under
// `try` and a limit stop it. Code under an unknown condition runs speculatively: what it changes becomes Unknown.
//
// Invariant: every evaluation ends within the limits below, and all objects die with the interpreter.
#pragma once

#include "python/Containers.h"
#include "python/Functions.h"
#include "python/Modules.h"
#include "python/Staging.h"
#include "support/Gpu.h"

#include "llvm/ADT/DenseSet.h"

#include <deque>
#include <functional>

namespace tw::python {

constexpr int64_t maxStepsPerTask = 2'000'000;
constexpr int64_t maxSteps = 10 * maxStepsPerTask;
constexpr size_t maxBytesPerTask = size_t{128} << 20;
constexpr size_t maxHeapBytes = 3 * maxBytesPerTask;
constexpr int maxDepth = 1000;

using FileReader = std::function<std::optional<std::string>(const std::string &path)>;

/// An arithmetic or bitwise operation that Python defines for these ints; nothing on overflow.
std::optional<Integer> integerResult(Op op, Integer left, Integer right);

class Host;
class Observer;

class Interpreter {
public:
  Interpreter(FileReader readFile, const Gpu &gpu);

  // ---- Objects

  template <typename T, typename... Parts>
  T *make(Parts &&...parts) {
    auto object = std::make_unique<T>(std::forward<Parts>(parts)...);
    object->tag = &typeTag<T>;
    object->age = heap_.size();
    reserve(sizeof(T));
    return static_cast<T *>(heap_.emplace_back(std::move(object)).get());
  }
  Value string(const llvm::Twine &text);
  Value sequence(Sequence::Kind kind, Values items);
  Value tuple(Values items) { return sequence(Sequence::Kind::Tuple, std::move(items)); }
  Value list(Values items) { return sequence(Sequence::Kind::List, std::move(items)); }
  Value iterator(Values items) { return sequence(Sequence::Kind::Iterator, std::move(items)); }
  /// Says whether `object` may be changed now. If that depends on an unknown condition, it is tainted instead.
  bool beginChange(Object &object);

  // ---- Limits. Each returns false once evaluation has stopped.

  bool spend(int64_t steps);
  bool reserve(size_t bytes);
  /// Whether a container of this size may be built.
  bool allowSize(Integer size);
  void stopAtLimit(const llvm::Twine &reason);

  // ---- What goes wrong. A null node means the one being evaluated.

  Site site(const Node *node = nullptr) const { return {node ? node : task_.node, frame().caller}; }
  /// Something that we cannot know or do. It matters only if it is demanded.
  Unknown *unknown(const llvm::Twine &reason, const Node *node = nullptr, Code code = Code::Unsupported);
  /// Logs the author's mistake.
  Unknown *fail(Code code, const llvm::Twine &message, const Node *node = nullptr);
  /// Logs that the traced function cannot do without this value.
  Unknown *demand(Unknown *value);
  Unknown *unsupported(const llvm::Twine &reason, const Node *node = nullptr) { return demand(unknown(reason, node)); }
  /// Logs something doubtful that does not fail: a warning at most. The result holds until the next one is logged, and
  /// is null in code that may not run.
  Diagnostic *warn(Code code, const llvm::Twine &message, const Node *node = nullptr);
  Diagnostic *warn(Code code, const llvm::Twine &message, const Site &site);
  bool hasFindings() const { return !task_.findings.empty(); }
  /// The result of something whose failure has been logged already.
  Unknown *placeholder();
  /// Runs code that may not run with real values.
  void speculate(Unknown *doubt, llvm::function_ref<void()> work);
  bool isSpeculating() const { return task_.doubt != nullptr; }
  /// Ends the task quietly.
  void halt();
  Unknown *stopped() const { return task_.stop; }
  /// Logs `cause` and stops, as a `raise` does (Host.cpp).
  Unknown *abort(Unknown *cause);
  /// Runs `work` up to its first mistake. Gives the first finding in place of the result, and then logs none. Only what
  /// is fatal leaves the task stopped (Host.cpp).
  Value attempt(llvm::function_ref<Value()> work);

  struct Finding {
    Unknown *cause;
    Site neededAt;
  };
  struct Outcome {
    std::vector<Finding> findings;
    std::vector<Diagnostic> warnings;
  };
  /// Runs `work` with fresh fuel and no staging, apart from whatever is being evaluated.
  Outcome runTask(SourceModule &module, llvm::function_ref<void()> work, int64_t fuel = maxStepsPerTask);
  /// Whether so much has been used that work which is only optional should not start.
  bool isRunningLow() const { return steps_ > maxSteps / 8 || heapBytes_ > maxHeapBytes / 4; }

  /// Tells the running task from any other.
  size_t taskNumber() const { return task_.number; }
  /// The running task's one `T`, an Object that is made on first use.
  template <typename T>
  T &taskState() {
    Object *&state = task_.states[&typeTag<T>];
    if (!state)
      state = make<T>();
    return *static_cast<T *>(state);
  }
  /// Of the code being evaluated. The first two are null at module level.
  Scope *currentScope() const { return frame().scope; }
  Function *currentFunction() const { return frame().function; }
  bool isInTracedCode() const { return frame().isTraced; }
  /// Runs `work` as if `node` were being evaluated.
  void at(const Node &node, llvm::function_ref<void()> work);

  // ---- Operations. Each gives Unknown for an Unknown operand.

  Value call(Value callee, Arguments arguments);
  Value attribute(Value object, StringRef name);
  Value item(Value object, Value index);
  Value unary(Op op, Value operand);
  Value binary(Op op, Value left, Value right);
  /// A bool, or Unknown.
  Value truth(Value value);
  Value equal(Value left, Value right);
  /// A Sequence, which must not be changed, or Unknown.
  Value elements(Value iterable);

  // ---- Code

  SourceModule &addModule(std::shared_ptr<const syntax::Tree> tree, bool isMain);
  /// The module in a file, read once; null if there is no such file.
  SourceModule *loadModule(const std::string &path);
  Value importModule(StringRef name, const SourceModule &from);
  /// Evaluates an expression that stands in `scope`, or with none in `module`.
  Value evaluateIn(const Node &expression, SourceModule &module, Scope *scope);
  /// Runs a top-level statement. If it is cut short, the names it binds become Unknown.
  void runTopLevel(const Node &statement, SourceModule &module, int64_t fuel);
  /// A function with its defaults evaluated and no decorator applied.
  Function *makeFunction(const Node &definition, SourceModule &module, Scope *closure);

  /// A Scope of the parameters that the arguments give, with no defaults, or Unknown. If `surplus` is given, it takes
  /// the keywords that name no parameter.
  Value match(Function &function, Arguments arguments, Members *surplus = nullptr);
  /// A Scope with every parameter bound, or Unknown.
  Value bindArguments(Function &function, Arguments arguments);
  Value runBody(Function &function, Scope &scope, bool isTraced);
  /// The value of `super()` here.
  Value super();

  const Gpu &gpu;
  /// Set while a function is traced.
  Staging *&staging() { return task_.staging; }
  /// Folders in which absolute imports are looked for, after the importing file's own.
  std::vector<std::string> searchPath;
  /// Models of further top-level packages.
  std::function<std::optional<Value>(StringRef name)> findPackage;
  /// Told of each `def` that runs and each call of a Python function.
  std::function<void(Function &)> onDefine;
  std::function<void(Function &, Arguments)> onCall;
  /// Each is told of the names and statements that are evaluated.
  std::vector<Observer *> observers;
  /// The builtins and dtypes that have been used, so that each is one object.
  llvm::StringMap<Value> singletons;
  /// Set while code is evaluated only to see which calls it makes.
  bool isExploring = false;
  /// How many elements of tensors have been kept.
  size_t trackedElements = 0;

private:
  enum class Flow : uint8_t { Next, Break, Continue, Return };

  struct Frame {
    SourceModule *module = nullptr;
    Scope *scope = nullptr; ///< Null at module level.
    Function *function = nullptr;
    Frame *previous = nullptr;
    const Site *caller = nullptr;
    bool isTraced = false;
    Value result = {};
    Unknown *mayHaveReturned = nullptr;
    Unknown *mayHaveLeftLoop = nullptr;
    Sequence *yielded = nullptr;
    bool isInStagedLoop = false; ///< Of the innermost loop.
  };

  struct Task {
    Frame *frame = nullptr;
    size_t number = 0;
    const Node *node = nullptr;
    Staging *staging = nullptr;
    Unknown *stop = nullptr;
    Unknown *doubt = nullptr; ///< The condition under which code is running speculatively.
    size_t doubtAge = 0;      ///< Objects at least this young were made under that condition.
    int64_t fuel = maxStepsPerTask;
    size_t bytes = 0;
    int tryDepth = 0;
    std::vector<Finding> findings;
    std::vector<Diagnostic> warnings;
    llvm::DenseMap<const void *, Object *> states{0};
  };

  Frame &frame() const { return *task_.frame; }
  bool isStaged(Value value) const { return frame().isTraced && task_.staging->isStaged(value); }
  bool step();
  /// For an operation that the operands lack: a mistake, unless that may be a gap in a model.
  Unknown *refuse(Code code, const llvm::Twine &message, ArrayRef<Value> operands);
  Value inFrame(Frame frame, llvm::function_ref<Value()> work);

  // Interpreter.cpp
  Value lookUp(const Node &name);
  Value undefined(StringRef name);
  void store(StringRef name, Value value);
  void poison(const Node &node, Unknown *cause);

  // Expressions.cpp
  Value evaluate(const Node &node);
  Value evaluateKind(const Node &node);
  Value number(const Node &node);
  Value formatted(const Node &node);
  Value display(const Node &node, Sequence::Kind kind);
  Value dictDisplay(const Node &node);
  Value compare(const Node &node, size_t link, Value left);
  Value logical(syntax::Kind kind, Value left, Staging::Operand right);
  Value conditional(const Node &node);
  Value comprehension(const Node &node);
  void runClauses(const Node &node, size_t clause, Object &result);
  Value yield(const Node &node);

  // Calls.cpp
  Value evaluateCall(const Node &node, bool isLoopSubject = false);
  Unknown *evaluateArguments(ArrayRef<const Node *> nodes, llvm::SmallVectorImpl<Argument> &arguments);
  void escape(Value value, Unknown &callee, bool isChanged, int depth = 0);
  bool mayHaveChanged(const Node &expression);
  Value define(const Node &node);
  Value defineClass(const Node &node);

  // Statements.cpp
  Flow execute(const Node &node);
  Flow executeKind(const Node &node);
  void assign(const Node &target, Value value, Staging::Binding binding = Staging::Binding::Assignment);
  void unpack(const Node &target, Value value, Staging::Binding binding);
  void setItem(Value object, Value index, Value value);
  void setAttribute(Value object, StringRef name, Value value);
  void update(const Node &node);
  void annotate(const Node &node);
  void erase(const Node &target);
  void check(const Node &node);
  void raise(const Node &node);
  void runSpeculatively(const Node &statement, Unknown *doubt, ArrayRef<const Node *> blocks);
  void runStaged(const Node *block);
  void runStagedLoopBody(const Node &block);
  Flow ifStatement(const Node &node);
  Flow forStatement(const Node &node);
  Flow whileStatement(const Node &node);
  Flow repeat(const Node &node, llvm::function_ref<bool()> advance);
  Flow withStatement(const Node &node);
  Flow tryStatement(const Node &node);

  // Host.cpp
  Unknown *takeRaised();
  Value hostedGenerator(Host &host, const Node &node);
  void hostedImport(Host &host, const Node &node);
  void hostedRaise(Host &host, const Node &node);
  Flow hostedFor(Host &host, const Node &node, Value subject);
  Flow hostedWith(Host &host, const Node &node, Value manager);
  Flow hostedTry(Host &host, const Node &node);

  // Modules.cpp
  void import(const Node &node);
  SourceModule *findModuleIn(StringRef folder, StringRef name);

  FileReader readFile_;
  std::vector<std::unique_ptr<Object>> heap_;
  std::deque<Site> callSites_;
  llvm::StringMap<SourceModule *> modulesByPath_;
  llvm::StringMap<Value> packages_;
  llvm::DenseMap<const Node *, bool> isGenerator_;
  llvm::DenseSet<const Object *> escaped_; ///< The containers that a function which we cannot see was given.
  Task task_;
  const Node *discarded_ = nullptr; ///< The value of the last expression statement to start.
  int64_t steps_ = 0;
  size_t heapBytes_ = 0;
  size_t taskCount_ = 0;
  size_t untrackedWrites_ = 0; ///< How often an element of a tensor, or of something unknown, has been assigned.
  size_t moduleCount_ = 0;
  int depth_ = 0;
};

} // namespace tw::python
