// `uninitialized-read` for buffers and tensors. A buffer is followed element by element only if no write plainly
// precedes each of its reads.
#include "analysis/checks/flow/Garbage.h"
#include "analysis/checks/flow/Rules.h"
#include "ir/Location.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tw::checks {
namespace {

/// Visits for each buffer, and how many buffers of a launch get them.
constexpr int64_t budgetPerBuffer = 2500;
constexpr int maxSuspects = 24;

bool isPlainWrite(const Use *use) { return use->writes && !use->isUpdate; }

/// The arm of a branch on data that holds every write, if there is one.
Block *findSoleArm(const Uses &uses, const Uses::List &list) {
  const auto *first = llvm::find_if(list, isPlainWrite);
  if (first == list.end())
    return nullptr;
  for (Block *arm = (*first)->op()->getBlock(); arm != uses.launch().getBody(); arm = arm->getParentOp()->getBlock()) {
    Operation *branch = arm->getParentOp();
    Inputs inputs = uses.inputsOf(branch);
    // A test of a loop's variable may well pick the first iteration, and one of a lane's, all that are read.
    if (isa<scf::IfOp>(branch) && (inputs & dataInput) != 0 &&
        (inputs & (privateInput | threadInput | loopInputs)) == 0 &&
        llvm::all_of(list, [&](const Use *use) { return !isPlainWrite(use) || use->isIn(arm); }))
      return arm;
  }
  return nullptr;
}

/// Where an accumulator's sum begins: outside the loops that only update it.
Operation *findStartOfSum(const Uses &uses, const Use &read) {
  const Uses::List &list = uses.of(read.root);
  auto takesResult = [&](const Use *use) {
    return use->reads && !use->isUpdate && llvm::none_of(list, [&](const Use *other) { return other->old == use; });
  };
  Operation *start = read.op();
  for (Operation *outer = start->getParentOp(); !isa<tile::LaunchOp, tile::RoleOp>(outer);
       outer = outer->getParentOp()) {
    if (!isa<tile::ParallelOp>(outer) &&
        llvm::any_of(list, [&](const Use *use) { return takesResult(use) && use->isIn(outer); }))
      break;
    start = outer;
  }
  return start;
}

/// The statement of the function that allocates the buffer in which, or through whose macro call, `op` stands.
const syntax::Node *findStatement(Operation *op, const Origin &allocation, Context &context) {
  Origin origin = ir::originOf(op->getLoc());
  size_t deeper = origin.calls.size() - std::min(origin.calls.size(), allocation.calls.size());
  const syntax::Node *node = context.source.nodeAt(deeper == 0 ? origin.range : origin.calls[deeper - 1]);
  return node ? syntax::statementOf(*node) : nullptr;
}

void proposeStart(Diagnostic &finding, const Uses &uses, const Use &read, Context &context) {
  const Uses::List &list = uses.of(read.root);
  const auto *update = llvm::find_if(list, [](const Use *use) { return accumulationOf(*use).has_value(); });
  if (update == list.end())
    return;
  Origin allocation = ir::originOf(read.root.getLoc());
  Operation *start = findStartOfSum(uses, read);
  bool isInLoop = start->getParentOfType<LoopLikeOpInterface>();
  // A loop over a Python list leaves a copy of the statement for each item.
  bool isRepeated = llvm::any_of(
      list, [&](const Use *use) { return use->reads && use->location() == read.location() && !use->isIn(start); });
  const syntax::Node *statement = findStatement(isRepeated ? read.root.getDefiningOp() : start, allocation, context);
  if (!statement)
    return;
  std::string alias = syntax::languageAliasOf(*statement->tree);
  StringRef name = facts::nameOf(read.root);
  DType dtype = tile::bufferTypeOf(read.root).getDType();
  tile::Combiner combiner = *accumulationOf(**update);
  bool isExtremum = combiner == tile::Combiner::Max || combiner == tile::Combiner::Min;
  if (combiner == tile::Combiner::BitAnd || (isExtremum && !isFloat(dtype)))
    return;
  std::string line = isExtremum ? llvm::formatv("{0}.fill({1}, {2}{0}.infinity({0}.{3}))", alias, name,
                                                combiner == tile::Combiner::Max ? "-" : "", nameOf(dtype))
                                      .str()
                                : llvm::formatv("{0}.clear({1})", alias, name).str();
  bool isSum = isa<scf::ForOp, scf::WhileOp>(start) || clearOf(read.op());
  bool isSure = !isRepeated && (!isInLoop || (isSum && ir::originOf(start->getLoc()).calls == allocation.calls));
  finding.fixes.push_back(
      {llvm::formatv("start with `{0}`", line),
       {isRepeated ? syntax::insertAfter(*statement, line) : syntax::insertBefore(*statement, line)},
       isSure && !isExtremum && llvm::none_of(list, isPlainWrite)});
}

StringRef kindOf(Value root) {
  auto parameter = dyn_cast<BlockArgument>(root);
  auto func = parameter ? dyn_cast<tile::FuncOp>(parameter.getOwner()->getParentOp()) : nullptr;
  return func
             ? cast<DictionaryAttr>(func.getParameters()[parameter.getArgNumber()]).getAs<StringAttr>("kind").getValue()
             : "";
}

/// Garbage in a scratch tensor may never be read, and a later write may replace it.
bool staysInResult(const Uses &uses, Operation *op) {
  const Use &write = uses.inside(op).back();
  return kindOf(write.root) != "scratch" && llvm::none_of(uses.of(write.root), [&](const Use *use) {
           return use > &write && isPlainWrite(use) && use->location() != write.location();
         });
}

void report(const Uses &uses, const UnwrittenRead &read, Block *skipped, Context &context) {
  const Use &use = *read.use;
  bool isProven = read.result && read.isSure && staysInResult(uses, read.result);
  StringRef name = facts::nameOf(use.buffer);
  std::string message = skipped ? llvm::formatv("`{0}` is read here, but written only in one branch", name).str()
                        : !read.isEntire ? llvm::formatv("more of `{0}` is read here than has been written", name).str()
                        : read.accumulates
                            ? llvm::formatv("this accumulates into `{0}` before anything has set it", name).str()
                            : llvm::formatv("`{0}` is read before anything has written it", name).str();
  Inputs shown = read.fixed & loopInputs;
  for (const Use *other : uses.of(use.root))
    shown |= (other->placeInputs | other->controlInputs) &
             (blockInputs | (use.scope == tile::Scope::Local ? threadInput : 0));
  std::string when = describe(use, read.places, shown);
  message += llvm::formatv("\n{0} holds an undefined value{1}{2}.", describe(use, read.element),
                           when.empty() ? "" : " at ", when);
  if (skipped)
    message += "\nNot proven: that the branch is ever left out, which depends on data.";
  else if (!isProven)
    message += "\nNot proven: that this value reaches a result.";
  Diagnostic &finding =
      context.report(Code::UninitializedRead, isProven ? Severity::Error : Severity::Warning, use.location(), message);
  relate(finding, use.root.getLoc(), "a new buffer holds whatever was there before");
  for (const Use *write : uses.of(use.root))
    if (isPlainWrite(write) && finding.related.size() < 4)
      relate(finding, write->location(), write > &use ? "this write comes later" : "this write leaves the element out");
  if (read.result && read.result != use.op())
    relate(finding, read.result->getLoc(), "the undefined value gets here");
  if (read.isEntire &&
      (use.isUpdate || llvm::any_of(uses.of(use.root), [&](const Use *other) { return other->old == &use; })))
    proposeStart(finding, uses, use, context);
}

/// An index that leaves the buffer also leaves a gap in it, and is one mistake.
bool isOverrun(Value root, const Context &context) {
  SourceRange allocation = ir::originOf(root.getLoc()).range;
  return llvm::any_of(context.findings, [&](const Diagnostic &finding) {
    return finding.code == Code::OutOfBounds &&
           llvm::any_of(finding.related, [&](const RelatedPlace &place) { return place.range == allocation; });
  });
}

void follow(const Uses &uses, const Use &suspect, Context &context) {
  const Uses::List &list = uses.of(suspect.root);
  Footprints footprints(uses, budgetPerBuffer);
  if (footprints.sizeOf(suspect.root) == 0 || isOverrun(suspect.root, context))
    return;
  ir::ThreadRange threads = ir::threadsOf(suspect.op());
  Inputs inputs = 0;
  for (const Use *use : list)
    inputs |= use->placeInputs | use->controlInputs | (ir::threadsOf(use->op()) != threads ? threadInput : 0);
  SmallVector<Rehearsal, 4> rehearsals = {{suspect.root, 0, threads.first}};
  if ((inputs & blockInputs) != 0)
    rehearsals.push_back({suspect.root, -1, threads.first});
  if ((inputs & threadInput) != 0 && suspect.scope == tile::Scope::Local)
    rehearsals.push_back({suspect.root, 0, threads.end() - 1});
  if (Block *arm = findSoleArm(uses, list))
    rehearsals.push_back({suspect.root, 0, threads.first, arm});
  for (const Rehearsal &rehearsal : rehearsals)
    if (std::optional<UnwrittenRead> read = followGarbage(uses, footprints, rehearsal))
      return report(uses, *read, rehearsal.skipped, context);
}

void reportTensor(const Use &read, const Use *update, Context &context) {
  Executions executions(read.op());
  Start start(read, executions);
  auto isInside = [&](Executions::Reach reach) {
    std::optional<Element> element = start.get();
    return reach == Executions::Reach::Sure && element &&
           llvm::equal(*element, read.shape(),
                       [](int64_t index, int64_t size) { return index >= 0 && index < std::max<int64_t>(size, 1); });
  };
  Executions::Outcome outcome = executions.search(isInside);
  if (outcome == Executions::Outcome::NoneExists)
    return;
  bool isFound = outcome == Executions::Outcome::Found;
  StringRef name = facts::nameOf(read.buffer);
  std::string message = update ? llvm::formatv("this accumulates into `{0}`, which nothing has set", name).str()
                               : llvm::formatv("`{0}` is read before anything has written it", name).str();
  message += llvm::formatv("\nOutputs and scratch tensors are allocated uninitialised{0}.",
                           isFound ? ", so " + describe(read, *start.get()) + " holds an undefined value" : "");
  if (!isFound || !update)
    message += isFound ? "\nNot proven: that this value reaches a result." : "\nNot proven: that this line is reached.";
  else
    message += "\nClear it in an earlier launch, or take a tensor of zeros as an argument.";
  Diagnostic &finding = context.report(Code::UninitializedRead, isFound && update ? Severity::Error : Severity::Warning,
                                       read.location(), message);
  relate(finding, read.buffer.getLoc(), "it is declared here");
}

/// Whether a write may come first: earlier, in an earlier iteration, or in another role or block.
bool mayPrecede(const Use &write, const Use &read) {
  if (&write < &read || write.isOpenEnded)
    return true;
  Block *common = commonBlockOf(write, read);
  bool isInLoop = common->getParent()->getParentOfType<LoopLikeOpInterface>();
  return isConditional(read.op(), common) || (isInLoop && read.placeInputs & loopInputs) ||
         !isa<tile::LoadOp, tile::CopyOp, tile::AtomicOp>(read.op());
}

} // namespace

void checkBuffersWritten(const Uses &uses, Boxes &boxes, Context &context) {
  int suspects = 0;
  for (const auto &[root, list] : uses.byRoot()) {
    // Through an address or from another block, a buffer may be written at any time.
    auto isHidden = [](const Use *use) {
      return isa<tile::AddressOp>(use->op()) ||
             (use->writes && (isa<tile::PeerCopyOp>(use->op()) || use->op()->hasAttr("pair")));
    };
    if (list.front()->scope == tile::Scope::Global || isOverlaid(*list.front()) || llvm::any_of(list, isHidden))
      continue;
    const auto *suspect =
        llvm::find_if(list, [&](const Use *use) { return use->reads && !boxes.isPreceded(*use, uses.launch()); });
    if (suspect != list.end() && ++suspects <= maxSuspects)
      follow(uses, **suspect, context);
  }
}

void checkTensorsWritten(const Uses &uses, DenseSet<Value> &written, Context &context) {
  for (const auto &[root, list] : uses.byRoot()) {
    if ((kindOf(root) != "output" && kindOf(root) != "scratch") || written.contains(root))
      continue;
    if (llvm::any_of(list, [](const Use *use) { return use->writes; }))
      written.insert(root);
    const auto *read = llvm::find_if(list, [](const Use *use) { return use->reads && !use->isOpenEnded; });
    if (read == list.end() || !llvm::all_of(root.getUsers(), llvm::IsaPred<tile::TensorOp>) ||
        llvm::any_of(list, [&](const Use *use) { return isPlainWrite(use) && mayPrecede(*use, **read); }))
      continue;
    const auto *update =
        llvm::find_if(list, [&](const Use *use) { return use->isUpdate && (use == *read || use->old == *read); });
    reportTensor(**read, update == list.end() ? nullptr : *update, context);
  }
}

} // namespace tw::checks
