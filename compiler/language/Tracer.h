// Builds one `tile.func` while the interpreter runs a traced function.
//
// Invariant: if no finding was logged, the function passes the verifier and has the form that Tile.td describes.
#pragma once

#include "ir/Program.h"
#include "language/Buffers.h"
#include "python/Interpreter.h"

namespace tw::language {

/// What `T.Kernel(...)` gives.
class LaunchRequest final : public python::Object {
public:
  std::string typeName() const override { return "kernel launch"; }
  bool isComplete() const override { return true; }
  ExprList grid;
  std::array<int64_t, 3> threads = {128, 1, 1};
  std::array<int32_t, 3> cluster = {1, 1, 1};
  std::string name, prelude;
  python::Site site;
};

/// What `T.ws(...)`, `T.attr(...)` and other subjects of a `with` give.
class BlockRequest final : public python::Object {
public:
  using Runner = std::function<void(Tracer &, python::Staging::Body)>;
  explicit BlockRequest(Runner run) : run(std::move(run)) {}
  std::string typeName() const override { return "block"; }
  const Runner run;
};

/// What `T.serial(...)` and its kin give.
class LoopRequest final : public python::Object {
public:
  enum class Kind : uint8_t { Serial, Unrolled, Parallel, Grid, Persistent, Thread };
  explicit LoopRequest(Kind kind) : kind(kind) {}
  std::string typeName() const override { return "run-time loop"; }
  bool isComplete() const override { return true; }

  const Kind kind;
  ExprList extents; ///< A serial loop has one, its end.
  Expr *start = nullptr;
  Expr *step = nullptr;
  int64_t stages = 0;
  llvm::SmallVector<mlir::NamedAttribute, 2> hints; ///< Of a parallel loop's layout.
  int64_t group = 1;                                ///< Of a persistent loop; for `Thread`, the axis.
  python::Site site;
};

class Tracer final : public python::Staging {
public:
  /// Traces in the current task for as long as it lives.
  Tracer(Interpreter &python, ir::Program program, const Node &definition);
  ~Tracer() override;

  // ---- The function (Parameters.cpp, Tracer.cpp and Branches.cpp)

  Pointer *addParameter(StringRef name, StringRef kind = "input");
  /// A tensor over a pointer, or Unknown.
  Value declareTensor(Pointer &pointer, const TensorType &type);
  void setName(StringRef name) { func_.setName(name); }
  void setConfig(StringRef key, mlir::Attribute value, bool overrides);
  struct Passed {
    StringRef name;
    mlir::Value argument;
    DType dtype; ///< Of a tensor, its elements'.
  };
  /// The function's arguments so far.
  std::vector<Passed> arguments();
  mlir::Attribute config(StringRef key) const { return config_.get(key); }
  /// Marks the outputs, from what the function returned or from `out_idx`.
  void finish(Value returned, Value outIdx, const Node *outIdxNode);

  bool isStaged(Value condition) override;
  Value bind(StringRef name, Value value, std::optional<Value> old, Binding binding) override;
  Value read(StringRef name, Value value) override;
  Value annotate(StringRef name, Value held, Value annotation) override;
  void discard(Value value) override;
  void callUnknown(Unknown &callee, python::Arguments arguments) override;
  void branch(Value condition, Body then, Body otherwise) override;
  void check(Value condition, StringRef message) override;
  Value select(Value condition, Operand then, Operand otherwise) override;
  Value logical(syntax::Kind kind, Value left, Operand right) override;

  Lifetime &lifetime() const { return *lifetime_; }
  bool isInExpression() const { return isInExpression_; }
  bool isInParallel() const { return isInParallel_; }
  /// Evaluates an expression here, once.
  Expr *let(Expr *expr);
  /// The expression for a value that has been emitted here.
  Expr *bound(mlir::Value value, DType dtype, std::optional<Bounds> bounds = std::nullopt);
  /// Runs `body` with new ops going to the end of `block`.
  void inBlock(mlir::Block &block, StringRef construct, Body body);
  void store(Expr &element, Value stored);
  /// Whether a statement may stand here; if not, the reason is logged.
  bool allowsStatement(const llvm::Twine &what);
  /// The same for an operation that the block's threads carry out together.
  bool allowsTileOperation(StringRef what);

  // ---- Expressions (Emit.cpp)

  mlir::Value emit(Expr *expr);
  llvm::SmallVector<mlir::Value, 4> emit(ArrayRef<Expr *> list);
  /// The buffer and indices at which an element really lies.
  std::pair<Buffer *, ExprList> place(Buffer &buffer, ArrayRef<Expr *> indices);
  /// In the function's body, before the open launch; null if the host cannot evaluate it.
  mlir::Value emitOnHost(Expr *expr, DType dtype);
  mlir::Value emit(const Region &region);
  mlir::Location locate(const python::Site &site);
  mlir::Location here() { return locate(python.site()); }

  // ---- Loops (Loops.cpp)

  using IndexedBody = llvm::function_ref<void(ArrayRef<Expr *>)>;
  std::optional<Value> loopWhile(Operand condition, Body body) override;
  Value range(python::Arguments arguments) override;
  bool loop(Value subject, BodyOf body) override;
  void parallel(ArrayRef<Expr *> extents, const python::Site &site, IndexedBody body);
  /// Serial loops, one inside the other.
  void grid(ArrayRef<Expr *> extents, IndexedBody body, ExprList indices = {});
  /// A constant condition is decided here.
  void guarded(Expr *condition, Body body);

  // ---- Jumps (Jumps.cpp)

  /// `Return` ends the thread.
  void jump(syntax::Kind kind) override;
  /// A new `T.alloc_var`, with nothing stored in it.
  Expr *variable(StringRef name, DType dtype);

  // ---- Launches (Launches.cpp)

  bool enter(Value manager, BodyOf body) override;
  /// Puts the builder after the allocations at the top of the launch.
  void moveToAllocations();
  Expr *threadIndex(size_t axis);
  /// Runs `body` in threads `first` to `end` of the block.
  void inThreads(int64_t first, int64_t end, Body body);
  /// Adds CUDA to paste ahead of the open launch, or else ahead of all later ones.
  void addPrelude(StringRef text);

  struct OpenLaunch {
    tile::LaunchOp op;
    LaunchRequest *request = nullptr;
    Lifetime *lifetime = nullptr;
    ExprList blockIndices;
    Expr *thread = nullptr;
    mlir::Operation *lastAllocation = nullptr;
    std::vector<Buffer *> rearranged;   ///< The tensors that have a layout or a safe value in this launch.
    Buffer *numberedBarriers = nullptr; ///< From `T.create_list_of_mbarrier`.
  };

  Interpreter &python;
  const Exprs exprs;
  mlir::OpBuilder builder;
  std::optional<OpenLaunch> launch;
  /// The key and first argument of each `with T.attr` that is open, the innermost last.
  std::vector<std::pair<StringRef, Value>> attributes;
  /// Set for an eager function: the value of each `T.const`.
  std::function<Value(Call &, StringRef name)> findConst;
  /// If set, it is told of each tensor parameter, and tracing ends at the first launch.
  std::function<void(StringRef name, const TensorType &)> probe;

private:
  friend class Emitter;

  struct Parameter {
    std::string name;
    StringRef kind;
    DType dtype = DType::UInt8;
    bool isDeclared = false;
  };

  /// A loop or launch that is being traced, and the jumps to the end of its body.
  struct JumpTarget {
    enum class Kind : uint8_t { Launch, Loop, Parallel };
    Kind kind;
    size_t jumps = 0;
    Expr *broke = nullptr;    ///< A variable, if the loop has a `break`.
    Expr *returned = nullptr; ///< The same for `T.thread_return`.
  };

  /// Traces a body and turns its jumps into branches.
  void inTarget(JumpTarget &target, mlir::Block &block, StringRef construct, Body body);
  /// Makes a loop whose body has been traced obey its `break` and `T.thread_return`.
  void finishLoop(const JumpTarget &target, mlir::Operation *loop);
  void stopAtBreak(mlir::scf::ForOp loop, Expr *broke);
  void traceLaunch(LaunchRequest &request, tile::LaunchOp op, ArrayRef<Expr *> extents, BodyOf body);
  Parameter *parameterOf(const Buffer &buffer);
  mlir::Value symbol(Expr &expr);
  Unknown *outlived(StringRef name, const Lifetime &lifetime);
  Value inExpression(Operand operand);
  std::vector<int32_t> returnedOutputs(Value returned);
  std::vector<int32_t> indexedOutputs(Value outIdx, const Node *node);
  void serial(const LoopRequest &request, Expr *start, Expr *stop, IndexedBody body);
  void stepped(const LoopRequest &request, IndexedBody body);
  void persistent(const LoopRequest &request, IndexedBody body);

  ir::Program program_;
  const Node &definition_;
  tile::FuncOp func_;
  Staging *outer_;
  std::vector<Parameter> parameters_;
  mlir::NamedAttrList config_;
  llvm::DenseMap<Expr *, mlir::Value> symbols_;
  llvm::DenseMap<std::pair<const Node *, const python::Site *>, mlir::LocationAttr> locations_;
  Lifetime *functionLifetime_;
  Lifetime *lifetime_;
  JumpTarget *target_ = nullptr;
  /// What stands outside launches takes effect in the later ones: the open `if`s, the `assert`s and the imported
  /// source.
  ExprList hostConditions_;
  std::vector<std::pair<Expr *, std::string>> hostChecks_;
  std::string hostPrelude_;
  size_t emitted_ = 0;
  bool isInParallel_ = false;
  bool isInExpression_ = false;
  bool isThreadDependent_ = false; ///< Under a branch that not all threads may take.
};

Tracer *activeTracer(Interpreter &python);
/// The tracer, if the call may stand here as a statement or as a tile operation; else null, and the call has failed.
Tracer *statementTracer(Call &call);
Tracer *tileTracer(Call &call);
/// The same for a query, which may also stand inside a conditional expression.
Tracer *launchTracer(Call &call);

/// What to emit for a load from a tensor with a safe value, or from registers viewed as another dtype; else null.
Expr *rewriteLoad(Tracer &tracer, const Expr &load);
/// Stores into registers that are viewed as another dtype.
void storeRetyped(Tracer &tracer, const Expr &element, Expr *value);

/// Merges directly nested parallel loops, and turns one that only fills local buffers into serial loops.
/// Fails if another is nested in it in a way that cannot be merged.
mlir::LogicalResult normalizeParallel(tile::ParallelOp loop);
/// Gives the iterations of each parallel loop that holds a barrier to the threads in turn. Fails if the threads would
/// not all meet at it, or if the loop shares a fragment with other code.
mlir::LogicalResult spreadLoopsWithBarriers(tile::LaunchOp launch);
/// Makes each fragment that only scalar code and fills touch a local buffer.
void localizeFragments(tile::LaunchOp launch);

} // namespace tw::language
