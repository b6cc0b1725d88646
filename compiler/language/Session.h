// One file evaluated for one GPU, and the steps from a kernel's definition to its tile IR.
#pragma once

#include "language/Configuration.h"
#include "language/Declarations.h"
#include "language/Discovery.h"
#include "syntax/Directive.h"

#include "llvm/ADT/StringSet.h"

namespace tw::language {

class Session {
public:
  Session(const Request &request, const Configuration &configuration, std::shared_ptr<const syntax::Tree> tree,
          const Gpu &gpu);

  const Request &request;
  const Configuration &configuration;
  Interpreter python;
  CallLog &log;
  python::SourceModule &module;
  std::vector<std::string> usageErrors;
  llvm::StringSet<> usedDefinitions;
  /// What the module binds other than by importing TileLang. Filled on first use.
  std::optional<llvm::StringSet<>> hostNames;
  /// The trees of `-D` and case expressions, which values may point into.
  std::vector<std::unique_ptr<syntax::Tree>> expressions;
};

class RecordedValues;

struct SourcedValue {
  Value value;
  ValueSource source = ValueSource::Default;
  SourceRange range;
};

/// The values that someone gave for a kernel by name: `-D`, a directive and a case (ValueSources.cpp).
class GivenValues {
public:
  GivenValues(Session &session, const syntax::Directive *directive, const Case *chosenCase)
      : session_(session), directive_(directive), case_(chosenCase) {}

  bool has(StringRef name) const;
  std::optional<SourcedValue> find(StringRef name);

  /// These make what the editor chose win over all but `-D`. A call whose arguments are all known stands alone.
  void prefer(const Case &chosen);
  void prefer(const llvm::DenseMap<const Node *, CallRecord> &calls);
  void preferRecord() { directive_ = nullptr, case_ = nullptr; }
  /// The chosen call of a `def`, or null.
  const CallRecord *chosenCall(const Node &definition) const;
  /// If set, it is shown the autotune configs, and gives the index of the chosen one.
  std::function<std::optional<size_t>(ArrayRef<Value> configs, const SourceRange &range)> pickConfig;
  /// Null if no record is in force.
  std::shared_ptr<const RecordedValues> record;

private:
  Value evaluate(StringRef text, const llvm::Twine &subject);

  Session &session_;
  const syntax::Directive *directive_;
  const Case *case_;
  bool prefersCase_ = false;
  llvm::DenseMap<const Node *, CallRecord> calls_;
  llvm::StringMap<std::optional<SourcedValue>> found_;
};

/// The closest directive above the kernel that applies to it, else the closest; or null.
const syntax::Directive *chooseDirective(ArrayRef<syntax::Directive> directives, const KernelDefinition &kernel);
const Case *chooseCase(const Configuration &configuration, const KernelDefinition &kernel);
/// Whether a name that the user gave means this kernel: its own or an enclosing function's.
bool answersTo(const KernelDefinition &kernel, StringRef name);
/// The target that a directive names, or null. `problem` is set if it names one that we do not know.
const Gpu *targetOf(const syntax::Directive &directive, std::string *problem = nullptr);

struct WantedCall {
  const KernelDefinition *kernel;
  bool isEssential; ///< Nothing else can give the kernel all its values.
};

/// Evaluates the file's `main`, its module level and the workspace's tests until each `def` in `wanted` has been
/// called, so that the log has their arguments (CallSites.cpp).
void findCallSites(Session &session, ArrayRef<WantedCall> wanted);
/// Searches in the same way, but tells `onCall` of every call of the kernel and of the functions around it, for as long
/// as that returns true. The log keeps none of them.
void surveyCalls(Session &session, const KernelDefinition &kernel,
                 llvm::function_ref<bool(const Node &definition, const CallRecord &)> onCall);

/// Fills in the kernel's values, status, diagnostics and program, and gives the names that lack a value
/// (Specialize.cpp).
std::vector<std::string> specialize(Session &session, const KernelDefinition &definition, GivenValues &given,
                                    Kernel &kernel);

} // namespace tw::language
