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
constexpr size_t maxOtherFiles = 4;
constexpr size_t maxFilesRead = 400;
constexpr size_t maxRowsTried = 4;
constexpr size_t maxRowsSurveyed = 16;
constexpr int64_t fuelPerEntry = 300'000;

bool isTestFile(StringRef file) { return path::filename(file).starts_with("test_") || file.ends_with("_test.py"); }

/// The Python files in a folder, and with `descends` in those below it, sorted.
std::vector<std::string> listFiles(const llvm::Twine &folder, bool descends) {
  std::vector<std::string> found;
  std::error_code error;
  size_t seen = 0;
  for (llvm::sys::fs::recursive_directory_iterator entry(folder, error, false), end;
       !error && entry != end && ++seen < maxFolderEntries; entry.increment(error)) {
    if (!descends || path::filename(entry->path()).starts_with("."))
      entry.no_push();
    if (StringRef(entry->path()).ends_with(".py"))
      found.push_back(path::remove_leading_dotslash(entry->path()).str());
  }
  llvm::sort(found);
  return found;
}

bool hasDecorator(const Node &definition, ArrayRef<StringRef> names) {
  return llvm::any_of(definition[1].children,
                      [&](const Node *decorator) { return llvm::is_contained(names, syntax::lastNameOf(*decorator)); });
}

bool isFunction(const Node &statement) { return statement.is(Kind::Def) && statement[2].is(Kind::Parameters); }

/// Code that expects an exception passes values that are wrong on purpose.
bool expectsFailure(const Node &definition) {
  return definition.source().contains("raises(") || definition.source().contains("assertRaises") ||
         hasDecorator(definition, {"xfail", "skip"});
}

/// The values that one `@pytest.mark.parametrize` gives.
struct ParameterRows {
  llvm::SmallVector<StringRef> names;
  Values rows;
};

class Search {
public:
  Search(Session &session, ArrayRef<WantedCall> wanted) : session_(session), python_(session.python), wanted_(wanted) {}

  void survey(llvm::function_ref<bool(const Node &, const CallRecord &)> onCall) {
    maxRows_ = maxRowsSurveyed;
    // With each call taken out of the log, the kernel is never found and its next call is noted too.
    llvm::SaveAndRestore<std::function<void()>> taking(session_.log.onRecord, [&] {
      for (const auto &[definition, record] : std::exchange(session_.log.calls, decltype(CallLog::calls)()))
        isStopped_ = isStopped_ || !onCall(*definition, record);
    });
    run();
  }

  void run() {
    llvm::SaveAndRestore exploring(python_.isExploring, true);
    llvm::SaveAndRestore<std::function<bool()>> searching(session_.log.isSearching, [&] { return !isDone(); });
    SourceModule &module = session_.module;
    runScript(module);
    runTests(module, false);
    if (const Node *main = findDefinition(module, "main"))
      tryOtherBranches(*main);
    std::vector<SourceModule *> tests = runTestFiles();
    tests.insert(tests.begin(), &module);
    for (SourceModule *file : tests)
      if (isDesperate())
        runTests(*file, true);
    runOtherFunctions(module);
    runOtherFiles();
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
    return isStopped_ || python_.isRunningLow() ||
           llvm::all_of(wanted_, [&](const WantedCall &call) { return isFound(*call.kernel); });
  }

  /// The searches that cost most are made only for a kernel that would otherwise be skipped.
  bool isDesperate() const {
    return !isStopped_ && !python_.isRunningLow() &&
           llvm::any_of(wanted_, [&](const WantedCall &call) { return call.isEssential && !isFound(*call.kernel); });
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
      if (isFunction(*statement) && statement->text == name)
        return statement;
    return nullptr;
  }

  void runScript(SourceModule &module) {
    if (const Node *main = findDefinition(module, "main"))
      callEntry(module, *main, {});
    for (size_t index = 0; index < module.statementCount() && !isDone(); ++index) {
      const Node &statement = module.statement(index);
      if (!callsSomething(statement))
        continue;
      if (isSelfContained(statement))
        untilDone(module, [&] { module.run(python_, index, fuelPerEntry); });
      else
        module.run(python_, index);
    }
  }

  /// Whether no other statement can need a name that this one binds.
  static bool isSelfContained(const Node &statement) {
    llvm::StringSet<> bound;
    syntax::forEachBoundName(statement, [&](StringRef name) { bound.insert(name); });
    bool isNeeded = !statement.is(Kind::Expression) && !statement.is(Kind::For) && !statement.is(Kind::If);
    syntax::walk(*statement.tree->root, [&](const Node &node) {
      isNeeded = isNeeded || (node.is(Kind::Name) && bound.contains(node.text));
      return !isNeeded && !bound.empty() && &node != &statement;
    });
    return !isNeeded;
  }

  /// Halts the task that `start` starts once the last call has been found.
  void untilDone(SourceModule &module, llvm::function_ref<void()> start) {
    // A bare factory's outputs are named after its call, by `tilelang.compile`.
    bool areAllJit = llvm::all_of(
        wanted_, [](const WantedCall &call) { return call.kernel->style <= KernelDefinition::Style::Factory; });
    size_t task = 0;
    python_.runTask(module, [&] { task = python_.taskNumber() + 1; });
    llvm::SaveAndRestore<std::function<void()>> stopEarly(session_.log.onRecord, [&, outer = session_.log.onRecord] {
      if (outer)
        outer();
      if (areAllJit && python_.taskNumber() == task && isDone())
        python_.halt();
    });
    start();
  }

  /// Calls a top-level function without its decorators, which for a test only mark it.
  void callEntry(SourceModule &module, const Node &definition, python::Arguments arguments) {
    if (hasDecorator(definition, {"jit", "prim_func", "macro"}) || isDone())
      return;
    untilDone(module, [&] {
      python_.runTask(
          module, [&] { python_.call(python_.makeFunction(definition, module, nullptr), arguments); }, fuelPerEntry);
    });
  }

  std::vector<ParameterRows> parametersOf(SourceModule &module, ArrayRef<const Node *> decorators) {
    std::vector<ParameterRows> all;
    for (const Node *decorator : decorators) {
      if (syntax::lastNameOf(*decorator) != "parametrize" || decorator->children.size() < 3)
        continue;
      python_.runTask(module, [&] {
        Call reader(python_, "parametrize", {});
        auto argument = [&](const Node &node) {
          return python_.evaluateIn(node.is(Kind::Keyword) ? node[0] : node, module, nullptr);
        };
        ParameterRows parameters;
        Value given = argument((*decorator)[1]);
        for (Value name : given.string() ? Values{given} : reader.itemsOf(given))
          llvm::SplitString(name.string().value_or(""), parameters.names, ", ");
        // The first rows, and the last, which is often the least like them.
        Values rows = reader.itemsOf(argument((*decorator)[2]));
        if (rows.size() > maxRows_)
          rows.erase(rows.begin() + static_cast<ptrdiff_t>(maxRows_) - 1, rows.end() - 1);
        for (Value row : rows)
          parameters.rows.push_back(row.typeName() == "parameter set" ? python_.attribute(row, "values")
                                    : parameters.names.size() == 1    ? python_.tuple({row})
                                                                      : python_.elements(row));
        if (!parameters.rows.empty())
          all.push_back(std::move(parameters));
      });
    }
    return all;
  }

  /// What pytest passes for a parameter that no mark gives: a fixture of the same file, if it takes nothing itself.
  Value fixture(SourceModule &module, StringRef name) {
    const Node *definition = findDefinition(module, name);
    Value value;
    python_.runTask(
        module,
        [&] {
          value = definition && hasDecorator(*definition, {"fixture"})
                      ? python_.call(python_.makeFunction(*definition, module, nullptr), {})
                      : python_.unknown("the fixture `" + name + "` is not evaluated");
          if (value.typeName() == "iterator")
            value = python_.item(python_.elements(value), Value::integer(0));
        },
        fuelPerEntry);
    return value;
  }

  /// Runs it with the first row of each mark, or with `triesOthers` with other rows, of one mark at a time.
  void runTest(SourceModule &module, const Node &test, const Node *owner, bool triesOthers) {
    if (!isFunction(test) || !test.text.starts_with("test") || expectsFailure(test) || isDone())
      return;
    std::vector<ParameterRows> marks = parametersOf(module, test[1].children);
    if (owner)
      llvm::append_range(marks, parametersOf(module, (*owner)[1].children));
    auto runWith = [&](const ParameterRows *varied, size_t row) {
      python::Members given;
      for (const ParameterRows &mark : marks)
        if (auto *values = mark.rows[&mark == varied ? row : 0].as<python::Sequence>())
          for (auto [name, value] : llvm::zip(mark.names, values->items))
            given[name] = value;
      std::vector<Argument> arguments;
      for (const Node *parameter : test[2].children)
        if (given.contains(parameter->text) ||
            (!parameter->children[1] && parameter->passing <= syntax::Passing::KeywordOnly))
          arguments.push_back(
              {given.contains(parameter->text) ? given[parameter->text] : fixture(module, parameter->text),
               parameter->text});
      callEntry(module, test, arguments);
    };
    if (!triesOthers)
      return runWith(nullptr, 0);
    for (const ParameterRows &mark : marks)
      for (size_t row = 1; row < mark.rows.size() && isDesperate(); ++row)
        runWith(&mark, row);
  }

  void runTests(SourceModule &module, bool triesOthers) {
    for (const Node *statement : module.tree().root->children) {
      runTest(module, *statement, nullptr, triesOthers);
      if (statement->is(Kind::Class) && statement->text.starts_with("Test"))
        for (const Node *method : (*statement)[3].children)
          runTest(module, *method, statement, triesOthers);
    }
  }

  std::string folder() const {
    StringRef file = session_.request.path;
    return path::has_parent_path(file) ? path::parent_path(file).str() : ".";
  }

  /// The text of a file, if it imports ours or the package that ours is in.
  std::optional<std::string> readImporter(const std::string &file) {
    if (!seen_.insert(file).second || seen_.size() > maxFilesRead ||
        file == path::remove_leading_dotslash(session_.request.path))
      return std::nullopt;
    if (moduleNames_.empty()) {
      moduleNames_.push_back(path::stem(session_.request.path).str());
      for (std::string above = folder(); moduleNames_.size() < 4 && session_.request.readFile(above + "/__init__.py");
           above = path::parent_path(above).str())
        moduleNames_.push_back(path::filename(above).str());
    }
    std::optional<std::string> text = session_.request.readFile(file);
    // A test that imports only an outer package is for this file if it is named after it.
    bool isNamedAlike = StringRef(moduleNames_[0]).contains(path::stem(file).substr(5));
    return text && mentions(*text, ArrayRef(moduleNames_).take_front(isNamedAlike ? 4 : 2)) ? text : std::nullopt;
  }

  std::vector<SourceModule *> runTestFiles() {
    std::vector<SourceModule *> modules;
    auto runFolder = [&](const llvm::Twine &place, bool descends) {
      std::vector<std::string> files = listFiles(place, descends);
      // Those named after this file come first.
      llvm::stable_sort(files, [&, own = path::stem(session_.request.path)](StringRef left, StringRef right) {
        return descends && own.contains(path::stem(left).substr(5)) && !own.contains(path::stem(right).substr(5));
      });
      for (const std::string &file : files)
        if (isTestFile(file) && modules.size() < maxTestFiles && !isDone() && readImporter(file))
          if (SourceModule *tests = python_.loadModule(file))
            runTests(*modules.emplace_back(tests), false);
    };
    if (!isDone())
      runFolder(folder(), false);
    for (const std::string &root : {folder(), session_.configuration.root.value_or(folder() + "/..")})
      for (const char *name : {"/tests", "/test"})
        if (isDesperate())
          runFolder(root + name, true);
    return modules;
  }

  /// The functions that need no argument, such as a benchmark's.
  void runOtherFunctions(SourceModule &module) {
    auto isOptional = [](const Node *parameter) {
      return parameter->children[1] || parameter->passing > syntax::Passing::KeywordOnly;
    };
    for (const Node *statement : module.tree().root->children)
      if (isFunction(*statement) && statement->text != "main" && !statement->text.starts_with("test") &&
          llvm::all_of((*statement)[2].children, isOptional) && !expectsFailure(*statement) && isDesperate())
        callEntry(module, *statement, {});
  }

  /// The scripts beside the file that import it.
  void runOtherFiles() {
    size_t count = 0;
    for (const std::string &file : isDesperate() ? listFiles(folder(), false) : std::vector<std::string>()) {
      std::optional<std::string> text = count < maxOtherFiles && isDesperate() ? readImporter(file) : std::nullopt;
      if (!text || text->size() > syntax::maxFileBytes || path::filename(file) == "__init__.py")
        continue;
      ++count;
      SourceModule &script = python_.addModule(syntax::parse(file, *text), true);
      runScript(script);
      runOtherFunctions(script);
    }
  }

  static bool mentions(StringRef text, ArrayRef<std::string> names) {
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
  size_t maxRows_ = maxRowsTried;
  bool isStopped_ = false;
  llvm::StringSet<> seen_;
  std::vector<std::string> moduleNames_; ///< The file's, and those of the packages around it.
};

} // namespace

void findCallSites(Session &session, ArrayRef<WantedCall> wanted) {
  if (!wanted.empty())
    Search(session, wanted).run();
}

void surveyCalls(Session &session, const KernelDefinition &kernel,
                 llvm::function_ref<bool(const Node &definition, const CallRecord &)> onCall) {
  WantedCall wanted{&kernel, true};
  Search(session, wanted).survey(onCall);
}

} // namespace tw::language
