// Turns each role's lists into steps, and adds those that the lists leave unsaid.
#include "ir/AskedRoles.h"
#include "ir/Thread.h"
#include "passes/roles/Script.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSwitch.h"

#include <map>

using namespace mlir;

namespace tw::passes::roles {
namespace {

using Kind = Step::Kind;

/// Each trip of lag is written out once before its loop and once after it.
constexpr int64_t maxLag = 8;

auto recordsOf(DictionaryAttr record, StringRef key) {
  return record.getAs<ArrayAttr>(key).getAsRange<DictionaryAttr>();
}
StringRef textOf(DictionaryAttr record, StringRef key = "name") { return record.getAs<StringAttr>(key).getValue(); }

bool touches(const Statement &statement, Value root) {
  return llvm::any_of(statement.touches, [&](const Touch &touch) { return touch.access.root == root; });
}

class StepPlacer : Objector {
public:
  StepPlacer(tile::LaunchOp launch, DictionaryAttr asked, Script &script)
      : launch_(launch), asked_(asked), script_(script), written_(facts::writtenRoots(launch)) {}

  Objection run() {
    for (Scope &scope : script_.scopes)
      scope.steps.resize(script_.roles.size());
    readPipelines();
    readLists();
    for (role_ = 0; role_ < script_.roles.size() && !objection_; ++role_)
      if (lists_.contains({&script_.scopes.front(), role_}))
        place(script_.scopes.front());
    for (auto [key, list] : lists_)
      if (!list.empty() && !entered_.contains(key))
        object("`{0}` has steps in `{1}`, but never enters it", script_.roles[key.second].name, key.first->name);
    return objection_;
  }

private:
  struct Body {
    Scope &scope;
    /// The results at hand, each for one lag, and those that the scopes around must provide.
    DenseSet<std::pair<const Statement *, int>> known;
    SetVector<const Statement *> needed;
    /// The step that opened each pipeline that the role holds.
    std::map<unsigned, Step> open;
    SmallVector<const Statement *> unsaid;
  };

  const Role &role() const { return script_.roles[role_]; }

  void readPipelines() {
    for (DictionaryAttr pipeline : recordsOf(asked_, "pipelines")) {
      if (llvm::any_of(script_.pipelines, [&](const Pipeline &other) { return other.name == textOf(pipeline); }))
        object("two pipelines are named `{0}`", textOf(pipeline));
      script_.pipelines.push_back({textOf(pipeline), pipeline.getAs<IntegerAttr>("depth").getInt()});
    }
    for (auto alloc : launch_.getOps<tile::AllocOp>())
      if (auto indices = alloc->getAttrOfType<DenseI64ArrayAttr>(tile::pipelinesAttr)) {
        if (isPrivate(alloc.getType().getScope()))
          object("`{0}` is in registers, which no pipeline can hand to another role", alloc.getName());
        for (int64_t index : llvm::reverse(indices.asArrayRef()))
          if (!llvm::is_contained(script_.holders[alloc], index))
            script_.holders[alloc].push_back(static_cast<unsigned>(index));
      }
  }

  void readLists() {
    for (DictionaryAttr asked : recordsOf(asked_, "scopes")) {
      Scope &scope = *llvm::find_if(script_.scopes, [&](const Scope &each) { return each.name == textOf(asked); });
      for (DictionaryAttr body : recordsOf(asked, "bodies")) {
        auto found = llvm::find_if(script_.roles, [&](const Role &each) { return each.name == textOf(body, "role"); });
        if (found == script_.roles.end())
          object("no role is named `{0}`", textOf(body, "role"));
        else if (!lists_.try_emplace({&scope, found - script_.roles.begin()}, body.getAs<ArrayAttr>("steps")).second)
          object("two scopes are named `{0}`", scope.name);
      }
    }
  }

  /// Gives the results that the scope needs from around it.
  SetVector<const Statement *> place(Scope &scope) {
    entered_.insert({&scope, role_});
    Body body{scope};
    for (const Statement *statement : llvm::reverse(scope.statements))
      if (isUnsaidButNeeded(*statement))
        body.unsaid.push_back(statement);
    SmallVector<DictionaryAttr> list;
    if (ArrayAttr given = lists_.lookup({&scope, role_}))
      llvm::append_range(list, given.getAsRange<DictionaryAttr>());
    int64_t firstStage = INT32_MAX;
    for (DictionaryAttr step : list)
      if (auto stage = step.getAs<IntegerAttr>("stage"))
        firstStage = std::min(firstStage, stage.getInt());
    for (auto [position, step] : llvm::enumerate(list)) {
      if (auto stage = step.getAs<IntegerAttr>("stage"))
        handOver(body, textOf(step, "kind"), textOf(step), stage.getInt() - firstStage);
      else if (llvm::is_contained(ArrayRef(list).take_front(position), step))
        object("`{0}` lists `{1}` twice", role().name, textOf(step));
      else
        addNamed(body, textOf(step));
    }
    addUnsaid(body, nullptr);
    if (!body.open.empty())
      object("`{0}` still holds `{1}` at the end of its steps", role().name,
             script_.pipelines[body.open.begin()->first].name);
    return std::move(body.needed);
  }

  bool isUnsaidButNeeded(const Statement &statement) const {
    if (statement.name.empty() && isa<thread::AssertOp>(statement.op))
      return !placed_.contains(&statement);
    if (!statement.setsVariable())
      return false;
    auto isListed = [&](StringRef name) {
      return llvm::any_of(lists_, [&](const auto &entry) {
        return entry.first.second == role_ &&
               llvm::any_of(entry.second, [&](Attribute step) { return textOf(cast<DictionaryAttr>(step)) == name; });
      });
    };
    return llvm::any_of(script_.statements, [&](const Statement &other) {
      return !other.setsVariable() && touches(other, statement.touches.front().access.root) &&
             (other.name.empty() || other.isQuery || isListed(other.name));
    });
  }

  /// Those that the kernel has before `next`, or all.
  void addUnsaid(Body &body, const Statement *next) {
    auto position = [&](const Statement *statement) { return llvm::find(body.scope.statements, statement); };
    while (!body.unsaid.empty() && position(body.unsaid.back()) < position(next))
      add(body, *body.unsaid.pop_back_val(), 0);
  }

  void handOver(Body &body, StringRef word, StringRef name, int64_t lag) {
    auto found = llvm::find_if(script_.pipelines, [&](const Pipeline &each) { return each.name == name; });
    Kind kind = llvm::StringSwitch<Kind>(word)
                    .Case("producer_acquire", Kind::Acquire)
                    .Case("producer_commit", Kind::Commit)
                    .Case("consumer_wait", Kind::Wait)
                    .Case("consumer_release", Kind::Release)
                    .Default(Kind::Run);
    if (found == script_.pipelines.end() || kind == Kind::Run)
      return object("there is no `{0}` of a pipeline `{1}`", word, name);
    if (lag > (body.scope.loop ? maxLag : 0))
      return object("the stages of `{0}` differ by {1}; a loop allows {2}, and the kernel itself none", role().name,
                    lag, int64_t{maxLag});
    if (found->scope && found->scope != &body.scope)
      return object("`{0}` is handed over in two scopes", name);
    found->scope = &body.scope;
    Step step{kind, nullptr, static_cast<unsigned>(found - script_.pipelines.begin()), static_cast<int>(lag)};
    body.scope.steps[role_].push_back(step);
    auto held = body.open.find(*step.pipeline);
    if (kind == Kind::Acquire || kind == Kind::Wait) {
      if (held != body.open.end())
        object("`{0}` takes `{1}` while it holds it", role().name, name);
      body.open[*step.pipeline] = step;
      if (auto &side = kind == Kind::Acquire ? found->producers : found->consumers; !llvm::is_contained(side, role_))
        side.push_back(role_);
    } else if (held == body.open.end() || (held->second.kind == Kind::Acquire) != (kind == Kind::Commit) ||
               held->second.lag != lag) {
      object("a `{0}` of `{1}` in `{2}` follows no {3} of the same stage", word, name, role().name,
             kind == Kind::Commit ? "`producer_acquire`" : "`consumer_wait`");
    } else {
      body.open.erase(held);
    }
  }

  /// The step that opened a pipeline of this buffer, if the role holds one in this scope.
  const Step *spanOf(const Body &body, Value root) const {
    for (unsigned pipeline : script_.holders.lookup(root))
      if (auto held = body.open.find(pipeline); held != body.open.end())
        return &held->second;
    return nullptr;
  }

  /// A statement takes the stage of the pipelines whose buffers it touches, and else the first. A name may stand for
  /// nothing, if all that it marks is arithmetic.
  void addNamed(Body &body, StringRef name) {
    std::optional<int> lag;
    for (const Statement &statement : script_.statements) {
      if (statement.name != name || name.empty())
        continue;
      if (statement.home != &body.scope &&
          llvm::none_of(body.scope.statements, [&](const Statement *other) { return other->name == name; }))
        object("`{0}` is listed in another scope than its own", name);
      for (const facts::Access &access : facts::accessesOf(statement.op)) {
        const Step *span = spanOf(body, access.root);
        if (span && !lag)
          lag = span->lag;
        else if (span && lag != span->lag)
          object("`{0}` touches buffers that `{1}` holds at different stages", name, role().name);
      }
    }
    for (const Statement *statement : body.scope.statements)
      if (statement->name == name && !name.empty()) {
        addUnsaid(body, statement);
        add(body, *statement, lag.value_or(0));
      }
  }

  void add(Body &body, const Statement &statement, int lag) {
    SmallVector<const Statement *, 2> inputs = statement.inputs;
    if (statement.scope)
      llvm::append_range(inputs, place(*statement.scope));
    for (const Statement *input : inputs) {
      if (input->home != &body.scope)
        body.needed.insert(input);
      else if (!body.known.contains({input, lag}) && input->isQuery)
        add(body, *input, lag);
      else if (!body.known.contains({input, lag}))
        object("{0} needs the result of {1}, which `{2}` does not run before it at that stage", statement.label(),
               input->label(), role().name);
    }
    if (statement.countsThreads && role().threads.count != launch_.getThreads())
      object("{0} is written for each of {1} threads, and `{2}` has {3}", statement.label(), launch_.getThreads(),
             role().name, role().threads.count);
    Step step{Kind::Run, &statement, std::nullopt, lag};
    if (auto copy = dyn_cast<tile::CopyOp>(statement.op)) {
      const facts::Access &source = statement.touches.front().access;
      const facts::Access &dest = statement.touches.back().access;
      if (const Step *span = spanOf(body, dest.root); span && span->kind == Kind::Acquire &&
                                                      source.scope == tile::Scope::Global &&
                                                      dest.scope == tile::Scope::Shared && !copy.getDisableTma() &&
                                                      !copy.getAsync() && !written_.contains(source.root))
        step.pipeline = span->pipeline;
    }
    body.scope.steps[role_].push_back(step);
    body.known.insert({&statement, lag});
    placed_.insert(&statement);
  }

  tile::LaunchOp launch_;
  DictionaryAttr asked_;
  Script &script_;
  DenseSet<Value> written_;
  llvm::MapVector<std::pair<const Scope *, unsigned>, ArrayAttr> lists_;
  DenseSet<std::pair<const Scope *, unsigned>> entered_;
  DenseSet<const Statement *> placed_;
  unsigned role_ = 0;
};

} // namespace

int Scope::lagOf(unsigned role) const {
  int most = 0;
  for (const Step &step : steps[role])
    most = std::max(most, step.lag);
  return most;
}

int64_t Script::slotsOf(Value root) const {
  int64_t slots = 1;
  for (unsigned pipeline : holders.lookup(root))
    slots = std::min<int64_t>(slots * pipelines[pipeline].depth, INT16_MAX);
  return slots;
}

Objection placeSteps(tile::LaunchOp launch, DictionaryAttr asked, Script &script) {
  return StepPlacer(launch, asked, script).run();
}

} // namespace tw::passes::roles
