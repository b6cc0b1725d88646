#include "language/checks/Advice.h"

#include "ir/Location.h"
#include "language/UpstreamNames.h"
#include "language/checks/TrapRules.h"
#include "python/Interpreter.h"
#include "syntax/Edits.h"

namespace tw::language {
namespace {

using syntax::Kind;

class Allocations final : public python::Object {
public:
  std::string typeName() const override { return "allocations"; }
  llvm::DenseMap<const Buffer *, const Lifetime *> blocks;
};

/// The Call that is being evaluated, or null.
const Node *callNodeOf(const Call &call) {
  const Node *node = call.python.site().node;
  return node && node->is(Kind::Call) ? node : nullptr;
}

/// The failure if it is a mistake in this very call, and not one that came before it; else null.
Unknown *ownMistake(const Call &call, Unknown *failure) {
  const Node *node = call.python.site().node;
  bool isOwn = failure && failure->isMistake() && node && failure->where.node && node->contains(*failure->where.node);
  return isOwn ? failure : nullptr;
}

/// Python's `min`, `int`, `math.exp` and their kin take no run-time values.
void offerDeviceFunction(Call &call, Unknown &mistake) {
  StringRef name = call.name;
  bool isHost = name.consume_front("math.") || llvm::is_contained({"min", "max", "abs", "int", "float"}, name);
  auto isRunTime = [](const python::Argument &argument) { return argument.value.as<Expr>(); };
  const Node *node = callNodeOf(call);
  if (!isHost || !node || !llvm::binary_search(upstreamLanguageNames, name) ||
      !(llvm::any_of(call.named, isRunTime) || llvm::any_of(call.rest, isRunTime)))
    return;
  bool isCast = name == "int" || name == "float";
  std::string function = traps::spell(*node, name) + (isCast ? "32" : "");
  mistake.fixes.push_back({"write `" + function + "`", {syntax::replace((*node)[0], function)}, !isCast});
}

/// The last plain assignment to `name` among the statements of `block` before `end`, or null.
const Node *findEarlierAssignment(const Node &block, const Node &end, StringRef name) {
  const Node *found = nullptr;
  for (const Node *statement : block.children)
    if (statement->end <= end.begin && statement->is(Kind::Assign) && statement->children.size() == 2 &&
        (*statement)[1].source() == name)
      found = statement;
  return found;
}

} // namespace

void noteAllocation(Interpreter &python, const Buffer &buffer, const Lifetime &block) {
  python.taskState<Allocations>().blocks[&buffer] = &block;
}

void checkBufferName(Interpreter &python, StringRef name, const Buffer &buffer) {
  auto &blocks = python.taskState<Allocations>().blocks;
  const Lifetime *block = blocks.lookup(&buffer);
  if (!block || block->isOpen || buffer.name != name)
    return;
  blocks.erase(&buffer);
  if (Diagnostic *finding =
          python.warn(Code::PossiblyUnbound, "`" + name + "` is allocated inside a run-time " + block->construct +
                                                 " that has ended\nTileLang rejects this, and Tilewright allocates it "
                                                 "for the whole kernel. Move the allocation out."))
    finding->related.push_back({ir::originOf(buffer.value.getLoc()).range, "it is allocated here"});
}

void addDeclaration(Unknown &mistake, const Buffer &buffer) {
  // The ops of a kernel that has ended may be gone.
  if (!buffer.lifetime->isOpen || !buffer.isNamed)
    return;
  RelatedPlace place{ir::originOf(buffer.value.getLoc()).range,
                     "`" + buffer.name +
                         (buffer.scope == tile::Scope::Global ? "` is declared here" : "` is allocated here")};
  if (place.range.isKnown() && !llvm::is_contained(mistake.related, place))
    mistake.related.push_back(place);
}

void Adviser::onBuiltin(Call &call, Value result) {
  Unknown *mistake = ownMistake(call, call.failure ? call.failure : result.as<Unknown>());
  if (!mistake)
    return;
  for (const python::Argument &argument : llvm::concat<python::Argument>(call.named, call.rest))
    if (Region *region = toRegion(call.python, argument.value);
        region && StringRef(mistake->reason).contains("`" + region->buffer.name + "`"))
      addDeclaration(*mistake, region->buffer);
  if (mistake->fixes.empty())
    offerDeviceFunction(call, *mistake);
}

void offerArgument(Call &call, size_t position, StringRef keyword, const llvm::Twine &value) {
  if (Unknown *mistake = callNodeOf(call) ? ownMistake(call, call.failure) : nullptr)
    mistake->fixes.push_back({("pass `" + keyword + "=" + value + "`").str(),
                              {syntax::setArgument(*callNodeOf(call), position, keyword, value)}});
}

void offerDType(Call &call, const Buffer &buffer, DType dtype) {
  Unknown *mistake = ownMistake(call, call.failure);
  if (!mistake || !buffer.lifetime->isOpen)
    return;
  SourceRange range = ir::originOf(buffer.value.getLoc()).range;
  syntax::walk(*mistake->where.node->tree->root, [&](const Node &node) {
    if (node.is(Kind::Call) && syntax::lastNameOf(node).starts_with("alloc_") && node.range() == range)
      mistake->fixes.push_back({"allocate `" + buffer.name + "` as " + nameOf(dtype).str(),
                                {syntax::setArgument(node, 1, "dtype", traps::spell(node, nameOf(dtype)))}});
    return true;
  });
}

void offerVariable(Unknown &mistake, const Expr &value) {
  const Node &read = *mistake.where.node;
  const Node *target = value.site.node;
  if (!target)
    return;
  mistake.related.push_back({target->range(), "it is bound here"});
  const Node *binding = target->is(Kind::Name) && target->text == read.text ? syntax::statementOf(*target) : nullptr;
  if (!binding || binding->kind < Kind::Assign || binding->kind > Kind::AnnAssign)
    return;
  const Node *construct = binding;
  const Node *block = syntax::parentOf(*construct);
  while (block && !block->contains(read))
    construct = std::exchange(block, syntax::parentOf(*block));
  if (!block || !block->is(Kind::Block) || construct->is(Kind::With) || construct->is(Kind::Def))
    return;
  std::string start = traps::spell(read, "alloc_var") + "(" + traps::spell(read, nameOf(value.dtype)) + ", ";
  std::string title = "carry `" + read.text.str() + "` in a `T.alloc_var`";
  if (const Node *earlier = findEarlierAssignment(*block, *construct, read.text))
    mistake.fixes.push_back({title, {syntax::replace((*earlier)[0], start + (*earlier)[0].source() + ")")}});
  else
    mistake.fixes.push_back(
        {title + " that starts at 0", {syntax::insertBefore(*construct, read.text.str() + " = " + start + "0)")}});
}

void offerOperator(Unknown &mistake) {
  const Node &node = *mistake.where.node;
  if (!node.is(Kind::Binary))
    return;
  if (node.op == syntax::Op::Pow) {
    std::string function = traps::spell(node, "pow");
    mistake.fixes.push_back({"write `" + function + "`",
                             {syntax::replace(node, function + "(" + node[0].source() + ", " + node[1].source() + ")")},
                             true});
  } else if (size_t at = node.tree->text().find('/', node[0].end); node.op == syntax::Op::Div) {
    mistake.fixes.push_back({"write `//`, which rounds down", {{node.tree->range(at, at + 1), "//"}}});
  }
}

} // namespace tw::language
