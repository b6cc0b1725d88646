// One interpreter beside CPython, and the values that have crossed between them.
//
// A world lasts for one trace, or for one operation of plain Python. Python's `Value` objects outlive it: each holds
// the operation that made it, which is done again in any other world that meets it.
//
// Invariant: within a world, an object has one counterpart, and a list or dict reads the same on both sides.
#pragma once

#include "python/native/CPython.h"

#include "language/Declarations.h"
#include "python/Host.h"

#include <deque>

namespace tw::native {

using llvm::ArrayRef;
using llvm::StringRef;
using python::Unknown;
using python::Value;
using Trees = std::vector<std::shared_ptr<const syntax::Tree>>;

/// What a `_native.Definition` holds: a `def` and the tree that it is in.
struct Definition {
  std::shared_ptr<const syntax::Tree> tree;
  const syntax::Node *node;
};

/// Null, with a `TypeError` set, for any other object (Definitions.cpp).
const Definition *definitionOf(PyObject *object);

/// Calls a function of `tilewright._host`. A null argument stands for an exception that is set already.
Ref callHost(const char *function, ArrayRef<Ref> arguments);
Ref makeTuple(ArrayRef<Ref> items);

/// The exception that shows `findings`. `also` names a built-in exception that it must be too (Errors.cpp).
Ref makeError(ArrayRef<Diagnostic> findings, const Trees &trees, StringRef also = {});
std::string render(ArrayRef<Diagnostic> findings, const Trees &trees);
/// Sets it as the exception, unless it is null. Gives null.
PyObject *raise(const Ref &exception);

class Handle;

class World final : public python::Host {
public:
  /// It is this thread's current world for as long as it lives.
  explicit World(const Gpu &gpu);
  ~World() override;
  static World *current();

  std::string typeName() const override { return "host"; }
  bool owns(Value value) const override;
  Value ask(StringRef operation, ArrayRef<Value> operands) override;
  std::optional<Value> findGlobal(python::SourceModule &module, StringRef name) override;
  bool setFree(python::SourceModule &module, StringRef name, Value value) override;
  Value globalsOf(python::SourceModule &module) override;
  Value exceptionOf(Unknown &raised) override;
  bool hasRaised(const Unknown &raised) const override { return raised_.contains(&raised); }

  /// Runs Python with `operands`. If that raises, the task stops.
  Value cross(ArrayRef<Value> operands, llvm::function_ref<Ref(ArrayRef<Ref>)> work);
  /// Stops the task with the exception that is set.
  Unknown *caught();
  /// The exception for a finding. If Python lets it through, the finding is logged again.
  Ref errorFor(Unknown &cause, StringRef also = {});
  /// From `sources.describe`; null once the task has stopped.
  python::Function *makeFunction(PyObject *description);

  // ---- Conversions.cpp

  /// The `Value` objects that a conversion makes, each with the indices that lead to it in the result.
  struct Births {
    std::vector<Ref> path, made;
  };

  Value fromPython(PyObject *object);
  Ref toPython(Value value, Births *births = nullptr);
  /// These carry changes to lists and dicts across. The first returns false with an exception set.
  bool updatePython();
  void updateInterpreter();

  // ---- Operations.cpp

  /// Does what `values.apply` names.
  Value perform(StringRef operation, PyObject *operands, PyObject *keywords);

  python::Interpreter python;
  python::SourceModule &blank; ///< For what plain Python does.
  Trees trees;

private:
  /// A list or dict of each side, and what they held when they last agreed.
  struct Twins {
    Ref object;
    python::Object *value;
    std::vector<Ref> objects;
    python::Values values;
  };

  struct Namespace {
    Ref cells;
    Handle *globals = nullptr;
  };

  Value remember(PyObject *object, Value value);
  Value fromContainer(PyObject *object);
  Value fromOther(PyObject *object);
  Value replay(PyObject *recipe);
  Ref toContainer(Value value, Births *births);
  Ref toOther(Value value, Births *births);
  std::optional<std::vector<Ref>> toObjects(ArrayRef<Value> values, Births *births);
  void read(Twins &twins);
  bool write(Twins &twins, Births *births);
  void forgetUnsharedTwins();

  World *outer_;
  llvm::DenseMap<PyObject *, std::pair<Ref, Value>> values_;
  llvm::DenseMap<const python::Object *, PyObject *> objects_; ///< `values_` keeps them alive.
  std::deque<Twins> twins_;
  llvm::DenseMap<const python::SourceModule *, Namespace> namespaces_;
  llvm::DenseMap<const Unknown *, Ref> raised_;
  std::vector<std::pair<Ref, Unknown *>> reported_;
  int depth_ = 0;
};

/// A Python object that the interpreter has no model of.
class Handle final : public python::Object {
public:
  Handle(World &world, Ref object, std::string type, std::optional<int64_t> number = std::nullopt)
      : object(std::move(object)), world_(world), type_(std::move(type)), number_(number) {}
  std::string typeName() const override { return type_; }
  bool isComplete() const override { return true; }
  std::optional<int64_t> index() const override { return number_; }
  std::optional<StringRef> string() const override { return path; }
  std::optional<Value> attribute(python::Interpreter &python, StringRef name) override;
  std::optional<Value> call(python::Interpreter &python, python::Arguments arguments) override;
  std::optional<Value> item(python::Interpreter &python, Value index) override;
  std::optional<Value> unary(python::Interpreter &python, syntax::Op op) override;
  std::optional<Value> elements(python::Interpreter &python) override;
  Value truth(python::Interpreter &python) override;
  bool setAttribute(python::Interpreter &python, StringRef name, Value value) override;
  bool setItem(python::Interpreter &python, Value index, Value value) override;

  const Ref object;
  std::optional<StringRef> path; ///< Of an `os.PathLike`.

private:
  World &world_;
  std::string type_;
  std::optional<int64_t> number_;
};

} // namespace tw::native
