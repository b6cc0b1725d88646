// What can be told of a script without playing it: that each statement runs once, and each pipeline has both sides.
#include "facts/Uniformity.h"
#include "ir/Blackwell.h"
#include "passes/roles/Script.h"

using namespace mlir;

namespace tw::passes::roles {
namespace {

class StepChecker : Objector {
public:
  StepChecker(tile::LaunchOp launch, Script &script)
      : launch_(launch), script_(script), written_(facts::writtenRoots(launch)) {}

  Objection run() {
    for (const Scope &scope : script_.scopes)
      for (auto [index, steps] : llvm::enumerate(scope.steps))
        for (const Step &step : steps)
          if (step.statement && !llvm::is_contained(runs_[step.statement], index))
            runs_[step.statement].push_back(static_cast<unsigned>(index));
    checkCoverage();
    for (unsigned index = 0; index < script_.pipelines.size() && !objection_; ++index)
      checkPipeline(index);
    for (auto &[root, pipelines] : script_.holders)
      llvm::erase_if(pipelines, [&](unsigned index) { return !script_.pipelines[index].scope; });
    for (role_ = 0; role_ < script_.roles.size() && !objection_; ++role_)
      finishRole();
    return objection_;
  }

private:
  const Role &role() const { return script_.roles[role_]; }

  void checkCoverage() {
    SmallVector<std::pair<const Touch *, const Statement *>> global;
    for (const Statement &statement : script_.statements) {
      ArrayRef<unsigned> roles = runs_[&statement];
      if (roles.empty() && !statement.isQuery && !statement.setsVariable())
        object(statement.name.empty() ? "{0} has no name, so no role runs it" : "no role runs {0}", statement.label());
      bool isShared = statement.isObservable || llvm::any_of(statement.touches, [](const Touch &touch) {
                        return touch.access.writes && !isPrivate(touch.access.scope);
                      });
      if (roles.size() > 1 && isShared)
        object("{0} would have its effect twice, in `{1}` and in `{2}`", statement.label(),
               script_.roles[roles[0]].name, script_.roles[roles[1]].name);
      for (const Touch &touch : statement.touches)
        if (!roles.empty() && touch.access.scope == tile::Scope::Global && written_.contains(touch.access.root))
          global.emplace_back(&touch, &statement);
    }
    for (auto [write, writer] : global)
      for (auto [other, user] : global)
        if (!objection_ && write->access.writes && write->access.root == other->access.root &&
            runs_.at(writer) != runs_.at(user) && !areApart(write->access, other->access))
          object("{0} and {1} may touch the same elements of `{2}` from different roles", writer->label(),
                 user->label(), facts::nameOf(write->access.operand->get()));
  }

  void checkPipeline(unsigned index) {
    const Pipeline &pipeline = script_.pipelines[index];
    if (!pipeline.scope)
      return;
    if (pipeline.producers.empty() || pipeline.consumers.empty() ||
        llvm::any_of(pipeline.producers, [&](unsigned each) { return llvm::is_contained(pipeline.consumers, each); }))
      return object("`{0}` needs a role that produces, and another that consumes", pipeline.name);
    auto stepsOf = [&](unsigned party) {
      return llvm::count_if(pipeline.scope->steps[party],
                            [&](const Step &step) { return !step.statement && step.pipeline == index; });
    };
    for (unsigned party : llvm::concat<const unsigned>(pipeline.producers, pipeline.consumers))
      if (stepsOf(party) != stepsOf(pipeline.producers.front()))
        object("`{0}` and `{1}` do not hand over `{2}` equally often", script_.roles[pipeline.producers.front()].name,
               script_.roles[party].name, pipeline.name);
    if (!uniformity_)
      uniformity_.emplace(launch_);
    for (const Statement *loop = pipeline.scope->loop; loop; loop = loop->home->loop) {
      SmallVector<Value> deciders(loop->op->getOperands());
      if (auto open = dyn_cast<scf::WhileOp>(loop->op))
        deciders.push_back(open.getConditionOp().getCondition());
      for (const Guard &guard : loop->guards)
        deciders.push_back(guard.condition);
      if (!llvm::all_of(deciders, [&](Value value) { return uniformity_->isUniform(value); }))
        object("threads may differ in their trips of {0}, which hands over `{1}`", loop->label(), pipeline.name);
    }
  }

  void checkSlot(const Statement &statement, const facts::Access &access) {
    StringRef name = facts::nameOf(access.operand->get());
    for (unsigned index : script_.holders.lookup(access.root)) {
      const Pipeline &pipeline = script_.pipelines[index];
      if (pipeline.depth == 1)
        continue;
      if (statement.scope ||
          (!llvm::is_contained(pipeline.producers, role_) && !llvm::is_contained(pipeline.consumers, role_)))
        object("{0} touches `{1}` outside `{2}`, so its slot is unknown", statement.label(), name, pipeline.name);
      if (facts::hasViews(facts::allocOf(access.root)) &&
          (access.scope == tile::Scope::Tmem || isa<tile::GemmOp, blackwell::GemmOp>(access.op())))
        object("`{0}` has a view and is used by tensor cores, so it can have only one slot", name);
    }
  }

  void finishRole() {
    SmallVector<Step *> steps;
    for (Scope &scope : script_.scopes)
      for (Step &step : scope.steps[role_])
        if (step.statement)
          steps.push_back(&step);
    bool issues = false;
    bool doesMore = false;
    DenseSet<Value> usedByThreads;
    for (const Step *step : steps)
      for (const Touch &touch : step->statement->touches) {
        checkSlot(*step->statement, touch.access);
        bool isIssued = isa<blackwell::GemmOp, blackwell::CopyScalesOp>(touch.access.op());
        issues |= isIssued && touch.access.scope == tile::Scope::Tmem;
        doesMore |= isIssued ? touch.access.scope == tile::Scope::Fragment
                             : touch.access.scope == tile::Scope::Shared || touch.access.scope == tile::Scope::Tmem;
        if (!step->pipeline)
          usedByThreads.insert(touch.access.root);
      }
    script_.roles[role_].onlyIssues = issues && !doesMore;
    for (Step *step : steps) {
      // The role does not wait for its own loads, so it may not go on to use them.
      if (step->pipeline && usedByThreads.contains(step->statement->touches.back().access.root))
        step->pipeline.reset();
      for (const Touch &touch : step->statement->touches)
        if (isa<blackwell::CopyScalesOp>(touch.access.op()) && doesMore)
          object("{0} ends only at a commit, so `{1}` may do nothing but tcgen05 work", step->statement->label(),
                 role().name);
    }
  }

  tile::LaunchOp launch_;
  Script &script_;
  DenseSet<Value> written_;
  std::optional<facts::Uniformity> uniformity_;
  /// The roles that run each statement.
  DenseMap<const Statement *, SmallVector<unsigned, 1>> runs_;
  unsigned role_ = 0;
};

} // namespace

Objection checkSteps(tile::LaunchOp launch, Script &script) { return StepChecker(launch, script).run(); }

} // namespace tw::passes::roles
