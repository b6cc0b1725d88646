#include "passes/roles/Follow.h"

#include "ir/AskedRoles.h"
#include "ir/Blackwell.h"
#include "ir/Holds.h"
#include "ir/Location.h"
#include "ir/Overlap.h"
#include "ir/Thread.h"
#include "passes/roles/Script.h"
#include "passes/schedule/Schedule.h"
#include "support/Text.h"

using namespace mlir;

namespace tw::passes {
namespace {

using namespace roles;

constexpr StringLiteral followed = "roles as `T.annotate_ws_schedule` asks";
constexpr StringLiteral notFollowed = "`T.annotate_ws_schedule` is not followed";

/// Whether an op goes on after its statement, reaches other threads' work, or hides what it touches.
bool isArrangedByHand(Operation *op) {
  if (auto call = dyn_cast<tile::CallOp>(op))
    return llvm::any_of(call.getArguments().getTypes(), llvm::IsaPred<tile::PointerType>);
  if (auto atomic = dyn_cast<tile::AtomicOp>(op))
    return atomic.getOrder() != tile::Order::Relaxed;
  return isa<tile::RoleOp, tile::AwaitOp, tile::SignalOp, tile::TmaLoadOp, tile::TmaStoreOp, tile::AddressOp,
             blackwell::CommitOp, blackwell::CancelOp>(op);
}

Objection findObstacle(tile::LaunchOp launch, const PassContext &context) {
  auto func = launch->getParentOfType<tile::FuncOp>();
  if (context.tuning.choice("asked-roles") == 0)
    return "it is switched off";
  for (StringRef key : {"tl.disable_warp_specialized", "tl.disable_thread_storage_sync"})
    if (func.isEnabled(key))
      return llvm::formatv("`{0}` is set", key);
  if (!context.gpu.hasTma())
    return llvm::formatv("roles need sm_90 or later, and the target is {0}", context.gpu.target);
  if (ir::tensorsMayOverlap(launch))
    return "the kernel says that its tensors may overlap";
  if (arrangesOwnThreads(launch) || ir::holds(*launch, isArrangedByHand) ||
      foreignCodeMentions(launch, {"threadIdx", "%tid"}))
    return "the kernel also arranges its own threads, clusters or asynchronous copies";
  return std::nullopt;
}

Objection writeScript(tile::LaunchOp launch, DictionaryAttr asked, const Gpu &gpu, Script &script) {
  SmallVector<StringRef> loops;
  for (auto scope : asked.getAs<ArrayAttr>("scopes").getAsRange<DictionaryAttr>())
    if (StringRef name = scope.getAs<StringAttr>("name").getValue(); name != tile::rootScopeName)
      loops.push_back(name);
  Objection objection = castRoles(asked, script);
  objection = objection ? objection : roles::findStatements(launch, loops, script);
  objection = objection ? objection : placeSteps(launch, asked, script);
  objection = objection ? objection : checkSteps(launch, script);
  objection = objection ? objection : splitRegisters(launch, gpu, script);
  return objection ? objection : rehearse(script);
}

std::string namesOf(const Script &script, ArrayRef<unsigned> roles) {
  return llvm::join(llvm::map_range(roles, [&](unsigned role) { return script.roles[role].name; }), " and ");
}

void describe(tile::LaunchOp launch, const Script &script, PassContext &context) {
  SmallVector<std::string> parts;
  for (auto [role, steps] : llvm::zip_equal(script.roles, script.scopes.front().steps))
    if (!steps.empty())
      parts.push_back(llvm::formatv("{0}: {1}{2}", role.name, formatCount(role.threads.count / warpSize, "warp"),
                                    role.registers == 0 ? "" : " of " + formatCount(role.registers, "register")));
  context.note(Note::Kind::Schedule, launch.getLoc(), followed.str(), llvm::join(parts, "; "));
  for (const Pipeline &pipeline : script.pipelines)
    if (const Scope *scope = pipeline.scope)
      context.note(scope->loop ? Note::Kind::Loop : Note::Kind::Schedule,
                   scope->loop ? scope->loop->op->getLoc() : launch.getLoc(),
                   llvm::formatv("`{0}`: {1} from {2} to {3}", pipeline.name, formatCount(pipeline.depth, "stage"),
                                 namesOf(script, pipeline.producers), namesOf(script, pipeline.consumers)));
  for (const Scope &scope : llvm::drop_begin(script.scopes))
    for (auto [role, steps] : llvm::zip_equal(script.roles, scope.steps))
      for (const Step &step : steps)
        if (step.statement && step.lag != 0 && !step.statement->isQuery)
          context.note(Note::Kind::Loop, scope.loop->op->getLoc(),
                       llvm::formatv("{0} runs {1} {2} late", role.name, step.statement->label(),
                                     formatCount(step.lag, "trip")));
}

} // namespace

void followRoles(tile::LaunchOp launch, PassContext &context) {
  if (auto asked = dyn_cast_if_present<DictionaryAttr>(launch->removeAttr(tile::askedRolesAttr))) {
    Script script;
    Objection objection = findObstacle(launch, context);
    if (!objection)
      objection = writeScript(launch, asked, context.gpu, script);
    if (objection) {
      context.note(Note::Kind::Schedule, launch.getLoc(), notFollowed.str(), *objection);
    } else {
      describe(launch, script, context);
      expand(launch, script, !launch->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_tma_lower"));
    }
  }
  launch.walk([](Operation *op) {
    if (!op->getRawDictionaryAttrs().empty()) {
      op->removeDiscardableAttr(tile::stepNameAttr);
      op->removeDiscardableAttr(tile::pipelinesAttr);
    }
  });
}

bool failedInAskedRoles(const PassContext &context) {
  return context.failed && !context.diagnostics.empty() &&
         llvm::any_of(context.notes, [](const Note &note) { return note.summary == followed; });
}

void blameAskedRoles(const PassContext &failed, PassContext &plain) {
  const Diagnostic &failure = failed.diagnostics.back();
  for (Note &note : plain.notes)
    if (note.summary == notFollowed)
      note.detail = llvm::formatv("with those roles, at line {0}, {1}", failure.range.begin.line,
                                  StringRef(failure.message).split('\n').first);
}

} // namespace tw::passes
