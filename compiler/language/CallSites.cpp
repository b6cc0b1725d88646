// Finds the arguments that a file, or its tests, pass to its kernels.
#include "language/Session.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw::language {
namespace {

using python::Argument;
using python::SourceModule;
using syntax::Kind;
namespace path = llvm::sys::path;

constexpr size_t maxFolderEntries = 2000;
constexpr size_t maxTestFiles = 16;
constexpr int64_t fuelPerEntry = 300'000;

/// The test files in a folder, and with `descends` in those below it, sorted.
void appendTestFiles(const llvm::Twine &folder, bool descends, std::vector<std::string> &files) {
  std::vector<std::string> found;
  std::error_code error;
  size_t seen = 0;
  for (llvm::sys::fs::recursive_directory_iterator entry(folder, error, false), end;
       !error && entry != end && ++seen < maxFolderEntries; entry.increment(error)) {
    StringRef name = path::filename(entry->path());
    if (!descends || name.starts_with("."))
      entry.no_push();
    if (name.ends_with(".py") && (name.starts_with("test_") || name.ends_with("_test.py")) &&
        !llvm::is_contained(files, entry->path()))
      found.push_back(entry->path());
  }
  llvm::sort(found);
  llvm::append_range(files, found);
}

class Search {
public:
  Search(Session &session, ArrayRef<WantedCall> wanted) : session_(session), python_(session.python), wanted_(wanted) {}

  void run() {
    SourceModule &module = session_.module;
    const Node *main = findDefinition(module, "main");
    if (main)
      callEntry(module, *main, {});
    for (size_t index = 0; index < module.statementCount() && !isDone(); ++index)
      if (callsSomething(module.statement(index)))
        module.run(python_, index,
                   module.statement(index).is(Kind::Expression) ? std::optional(fuelPerEntry) : std::nullopt);
    runTests(module);
    if (main)
      tryOtherBranches(*main);
    if (!isDone())
      runTestFiles();
  }

private:
  bool isFound(const KernelDefinition &kernel) const {
    auto isCalled = [&](const Node *definition) {
      auto record = session_.log.calls.find(definition);
      return record != session_.log.calls.end() && record->second.unknowns == 0;
    };
    // Neither a prim_func nor a function that is given to an autotuner is called by the file.
    bool isOnlyDefined =
        kernel.style == KernelDefinition::Style::PrimFunc || session_.log.tuningConfigs.contains(&kernel.definition());
    if (kernel.style == KernelDefinition::Style::PrimFunc && kernel.chain.size() == 1)
      return session_.log.options.contains(&kernel.definition());
    return isCalled(&kernel.definition()) ||
           (isOnlyDefined && kernel.chain.size() > 1 && isCalled(kernel.chain.front()));
  }

  bool isDone() const {
    return python_.isRunningLow() ||
           llvm::all_of(wanted_, [&](const WantedCall &call) { return isFound(*call.kernel); });
  }

  /// The searches that cost most are made only for a kernel that would otherwise be skipped.
  bool isDesperate() const {
    return llvm::any_of(wanted_, [&](const WantedCall &call) { return call.isEssential && !isFound(*call.kernel); });
  }

  static bool callsSomething(const Node &statement) {
    bool calls = false;
    syntax::walk(statement, [&](const Node &node) {
      calls = calls || node.is(Kind::Call);
      return !calls && !node.is(Kind::Def) && !node.is(Kind::Class);
    });
    return calls;
  }

  static const Node *findDefinition(const SourceModule &module, StringRef name) {
    for (const Node *statement : llvm::reverse(module.tree().root->children))
      if (statement->is(Kind::Def) && statement->text == name && (*statement)[2].is(Kind::Parameters))
        return statement;
    return nullptr;
  }

  /// Calls a top-level function without its decorators, which for a test only mark it.
  void callEntry(SourceModule &module, const Node &definition, python::Arguments arguments) {
    bool isKernel = llvm::any_of(definition[1].children, [](const Node *decorator) {
      return llvm::is_contained({"jit", "prim_func"}, syntax::lastNameOf(*decorator));
    });
    if (isKernel || isDone())
      return;
    // A bare factory's outputs are named after its call, by `tilelang.compile`.
    bool areAllJit = llvm::all_of(
        wanted_, [](const WantedCall &call) { return call.kernel->style <= KernelDefinition::Style::Factory; });
    python_.runTask(
        module,
        [&] {
          size_t task = python_.taskNumber();
          llvm::SaveAndRestore<std::function<void()>> stopEarly(session_.log.onRecord, [&] {
            if (areAllJit && python_.taskNumber() == task && isDone())
              python_.halt();
          });
          python_.call(python_.makeFunction(definition, module, nullptr), arguments);
        },
        fuelPerEntry);
  }

  /// The first set of arguments of each `@pytest.mark.parametrize`.
  std::vector<Argument> testArguments(SourceModule &module, const Node &test) {
    std::vector<Argument> arguments;
    for (const Node *decorator : test[1].children) {
      if (syntax::lastNameOf(*decorator) != "parametrize" || decorator->children.size() < 3)
        continue;
      python_.runTask(module, [&] {
        Call reader(python_, "parametrize", {});
        Value given = python_.evaluateIn((*decorator)[1], module, nullptr);
        llvm::SmallVector<StringRef> names;
        for (Value name : given.string() ? Values{given} : reader.itemsOf(given))
          llvm::SplitString(name.string().value_or(""), names, ", ");
        Values rows = reader.itemsOf(python_.evaluateIn((*decorator)[2], module, nullptr));
        Values row = names.size() == 1 || rows.empty() ? rows : reader.itemsOf(rows[0]);
        for (auto [name, value] : llvm::zip(names, row))
          arguments.push_back({value, name});
      });
    }
    return arguments;
  }

  /// A test that expects an exception passes values that are wrong on purpose.
  void runTests(SourceModule &module) {
    for (const Node *statement : module.tree().root->children)
      if (statement->is(Kind::Def) && statement->text.starts_with("test") && !statement->source().contains("raises(") &&
          (*statement)[2].is(Kind::Parameters) && !isDone())
        callEntry(module, *statement, testArguments(module, *statement));
  }

  void runTestFiles() {
    StringRef file = session_.request.path;
    std::string folder = path::has_parent_path(file) ? path::parent_path(file).str() : ".";
    std::vector<std::string> files;
    appendTestFiles(folder, false, files);
    for (const std::string &root : {folder, session_.configuration.root.value_or(folder + "/..")})
      for (const char *name : {"/tests", "/test"})
        if (isDesperate())
          appendTestFiles(root + name, true, files);
    llvm::SmallVector<StringRef, 2> names{path::stem(file)};
    if (session_.request.readFile(folder + "/__init__.py"))
      names.push_back(path::filename(folder));
    size_t count = 0;
    for (const std::string &candidate : files) {
      std::optional<std::string> text =
          count < maxTestFiles && !isDone() ? session_.request.readFile(candidate) : std::nullopt;
      if (!text || !mentions(*text, names))
        continue;
      ++count;
      if (SourceModule *tests = python_.loadModule(path::remove_leading_dotslash(candidate).str()))
        runTests(*tests);
    }
  }

  /// Whether a test imports the file, or the package that it is in.
  static bool mentions(StringRef text, ArrayRef<StringRef> names) {
    llvm::SmallVector<StringRef> words;
    for (StringRef line : llvm::split(text, '\n'))
      if (line.ltrim().starts_with("import ") || line.ltrim().starts_with("from "))
        llvm::SplitString(line, words, " \t\r,.()");
    return llvm::any_of(names, [&](StringRef name) { return llvm::is_contained(words, name); });
  }

  /// A kernel may be reached only by one of `main`'s switches, such as `tune=True`.
  void tryOtherBranches(const Node &main) {
    for (const Node *parameter : main[2].children) {
      const Node *fallback = parameter->children[1];
      if (fallback && (fallback->is(Kind::True) || fallback->is(Kind::False)) && isDesperate())
        callEntry(session_.module, main, Argument{Value::boolean(fallback->is(Kind::False)), parameter->text});
    }
  }

  Session &session_;
  Interpreter &python_;
  ArrayRef<WantedCall> wanted_;
};

} // namespace

void findCallSites(Session &session, ArrayRef<WantedCall> wanted) {
  if (!wanted.empty())
    Search(session, wanted).run();
}

} // namespace tw::language
