// Reads a TileLang file: finds its kernels and their values, and traces each to tile IR. Callers need no MLIR.
//
// Invariant: no code of the file runs, every call ends, and nothing is kept between calls.
#pragma once

#include "ir/Program.h"
#include "language/Evaluation.h"
#include "support/Diagnostic.h"
#include "support/Foreign.h"
#include "support/Gpu.h"

#include <functional>
#include <optional>
#include <variant>

namespace tw::syntax {
class Tree;
} // namespace tw::syntax

namespace tw::language {

/// Gives the text of a file, or nothing if there is none.
using FileReader = std::function<std::optional<std::string>(const std::string &path)>;

/// Reads a regular file from the disk.
std::optional<std::string> readFromDisk(const std::string &path);

/// `-D name=expression`. The expression is evaluated in the file's scope.
struct Definition {
  std::string name;
  std::string expression;
};

/// A tensor that the caller is about to pass.
struct TensorArgument {
  std::vector<int64_t> shape;
  DType dtype = DType::Float32;
};

/// What the editor chose for a kernel: one of its call sites, cases or configs, and a card.
struct Choice {
  std::string kernel;
  std::string option;
  std::string gpu;
};

struct Request {
  std::string path; ///< As it should appear in ranges. Imports and pyproject.toml are found from it.
  std::string text;
  FileReader readFile = readFromDisk; ///< For imported files, tests and pyproject.toml.
  std::string kernel;                 ///< Trace only the kernels of this name, or inside a function of this name.
  std::vector<Definition> definitions;
  const Gpu *gpu = nullptr; ///< From `--target` or `--gpu`. Null leaves the choice to the file.
  /// The input tensors in call order. They bind `T.const` names, and only `-D` wins over them.
  std::vector<TensorArgument> inputs;
  /// Whether `inputs` is all that the caller will pass, so that one too few is bad usage and not a missing value.
  bool hasAllInputs = false;
  std::vector<Choice> choices;
  bool recordsEvaluation = false; ///< For the editor.
  /// The file of recorded calls: the project's if it is not set, and none if it is empty.
  std::optional<std::string> recordsFile;
};

/// In order of precedence.
enum class ValueSource : uint8_t { Flag, Input, Directive, Case, Record, CallSite, Autotune, Default };

/// "-D", "input", "directive", "case", "record", "call", "autotune" or "default".
llvm::StringRef nameOf(ValueSource source);

/// A host value that a kernel was built with.
struct KernelValue {
  std::string name;
  std::string text; ///< As Python writes it; a dtype is its bare name.
  /// The value, if JSON has its type. A string or a dtype is a string with no quotes; anything else is `text`.
  std::variant<std::monostate, bool, int64_t, double, std::string> data;
  ValueSource source = ValueSource::Default;
  SourceRange range; ///< Where it was given. Not known for a flag or an input.
};

/// What `-D` gave for a run-time scalar or a `T.dynamic` size, named as in the program's signature.
struct RuntimeValue {
  std::string name;
  std::variant<int64_t, double> value;
};

enum class KernelStatus : uint8_t { Traced, Failed, NeedsValues, Unsupported };

struct Kernel {
  std::string name;   ///< Of the `@tilelang.jit` function, else of the factory, else of the `@T.prim_func`.
  SourceRange range;  ///< That function's name in its `def`.
  SourceRange extent; ///< The whole definition.
  std::vector<KernelValue> values;
  std::vector<RuntimeValue> runtimeValues;
  const Gpu *gpu = nullptr; ///< Never null.
  std::string targetReason; ///< "flag", "directive", "configuration" or "default".
  KernelStatus status = KernelStatus::Failed;
  /// A finding inside a macro or an imported file has its range there. Any status but `Traced` has a finding here,
  /// except that a syntax error in the kernel is among the file's.
  std::vector<Diagnostic> diagnostics;
  ir::Program program; ///< Verified tile IR, in a context of its own. Empty unless the status is `Traced`.
  ForeignCode foreign;
  std::optional<Evaluation> evaluation; ///< If the request asks for it; whatever the status.
  SourceRange record;                   ///< The line of the recorded call that it was built for, if any.
};

struct FileResult {
  std::shared_ptr<const syntax::Tree> tree;
  /// The names of all the file's kernels, selected or not, in source order.
  std::vector<std::string> kernelNames;
  std::vector<Kernel> kernels; ///< The selected ones.
  /// Findings about the file itself: syntax errors, bad directives, input past a limit.
  std::vector<Diagnostic> diagnostics;
  /// Mistakes in the request, each a whole sentence: a `-D` expression that cannot be evaluated, a bad pyproject.toml.
  std::vector<std::string> usageErrors;
  /// The `-D` names that no selected kernel of this file takes. Bad usage if no other file takes them either.
  std::vector<std::string> unusedDefinitions;
  /// Whether the text imports TileLang. A Python file that does not is none of our business.
  bool usesTileLang = false;

  bool hasKernels() const { return !kernelNames.empty(); }
};

FileResult importFile(const Request &request);

} // namespace tw::language
