// Tile operations that reach other elements than their operands suggest.
#include "language/checks/TrapRules.h"

namespace tw::language::traps {
namespace {

using Form = Region::Form;
using syntax::Kind;

/// A smaller factor in an index is as likely to interleave elements as to number tiles.
constexpr int64_t leastTileStep = 8;

bool isApply(const Expr &expr, Operation operation) {
  return expr.kind == Expr::Kind::Apply && expr.operation == operation;
}

Expr *plain(Expr *expr) {
  expr = behindLets(expr);
  return expr->kind == Expr::Kind::Cast && isInteger(expr->operands[0]->dtype) ? plain(expr->operands[0]) : expr;
}

/// The least constant by which a term of an index is multiplied: 64 for `base + i * 64`; 0 if none is.
int64_t stepOf(Expr *index, int depth = 6) {
  index = plain(index);
  if (isApply(*index, Operation::Mul))
    return index->operands[1]->index().value_or(index->operands[0]->index().value_or(0));
  if (depth == 0 || !isApply(*index, Operation::Add))
    return 0;
  auto [low, high] = std::minmax({stepOf(index->operands[0], depth - 1), stepOf(index->operands[1], depth - 1)});
  return low > 0 ? low : high;
}

/// Whether `base + term` is `size`, or is a minimum with a side that is.
bool stopsAtEdge(const Exprs &exprs, Expr *base, Expr *term, Expr *size, int depth = 5) {
  if (constantDifference(*exprs.apply(Operation::Add, base, term), *size) == 0)
    return true;
  term = plain(term);
  auto stops = [&](Expr *from, size_t operand) {
    return stopsAtEdge(exprs, from, term->operands[operand], size, depth - 1);
  };
  if (depth == 0)
    return false;
  if (isApply(*term, Operation::Min))
    return stops(base, 0) || stops(base, 1);
  if (term->kind == Expr::Kind::Select)
    return stops(base, 1) || stops(base, 2);
  if (isApply(*term, Operation::Sub))
    return stops(exprs.apply(Operation::Sub, base, term->operands[1]), 0);
  return isApply(*term, Operation::Add) && (stops(exprs.apply(Operation::Add, base, term->operands[0]), 1) ||
                                            stops(exprs.apply(Operation::Add, base, term->operands[1]), 0));
}

/// Whether a sum has a term that is a minimum or a choice.
bool isCut(Expr *length, int depth = 5) {
  length = plain(length);
  if (isApply(*length, Operation::Min) || length->kind == Expr::Kind::Select)
    return true;
  return depth > 0 && (isApply(*length, Operation::Add) || isApply(*length, Operation::Sub)) &&
         (isCut(length->operands[0], depth - 1) ||
          (isApply(*length, Operation::Add) && isCut(length->operands[1], depth - 1)));
}

/// Whether a slice is cut, or ends at a number that is given at run time. Any other may well have the tile's length.
bool looksLikeMask(Expr *length) {
  Expr *end = plain(isApply(*length, Operation::Sub) ? length->operands[0] : length);
  return isCut(length) || end->kind == Expr::Kind::Load || end->kind == Expr::Kind::Symbol ||
         (end->kind == Expr::Kind::Bound && !end->name.empty());
}

const Node *operandNode(const Call &call, bool isSource) {
  return writtenFor(call, !isSource ? "dst" : call.find("src") ? "src" : "value");
}

/// Rewrites a point as the slice that walks `meant` in place of `walked`.
void proposeSlice(Diagnostic &finding, const Node *node, const Region &point, size_t walked, size_t meant) {
  if (!node || !node->is(Kind::Subscript) || (*node)[1].children.size() != point.extents.size() ||
      !(*node)[1].is(Kind::Tuple))
    return;
  Fix fix{"walk axis " + std::to_string(meant) + " with a slice"};
  for (size_t axis : point.wideAxes()) {
    const Node &index = (*node)[1][axis == walked ? meant : axis];
    std::optional<int64_t> extent = point.extents[axis]->index();
    if (!extent)
      return;
    std::string start = index.source().str();
    bool isTight = !index.is(Kind::Conditional) && (!index.is(Kind::Binary) || index.op <= syntax::Op::Mod);
    std::string base = start == "0" ? "" : (isTight ? start : "(" + start + ")") + " + ";
    fix.edits.push_back(syntax::replace(index, start + (base.empty() ? ":" : " : ") + base + std::to_string(*extent)));
  }
  finding.fixes.push_back(std::move(fix));
}

/// Whether a point looks like the first element of a row or a tile.
bool looksLikeOrigin(const Region &point) {
  return !point.offsets.empty() && point.buffer.shape.back()->index() != 1 &&
         (point.offsets.back()->index() == 0 || stepOf(point.offsets.back()) >= leastTileStep);
}

} // namespace

void checkOrigin(Call &call, const Region &point, bool isSource) {
  llvm::SmallVector<size_t, 4> wide = point.wideAxes();
  int64_t extent = wide.empty() ? 0 : point.extents[wide[0]]->index().value_or(0);
  if (extent == 0 || stepOf(point.offsets[wide[0]]) > 1)
    return;
  size_t walked = wide[0];
  bool isTooShort = point.buffer.shape[walked]->bounds.high < extent;
  // An axis that is walked from 0 and is about as long as the tile is the one that was meant.
  if (point.offsets[walked]->index() && point.buffer.shape[walked]->bounds.high * 2 > extent)
    return;
  for (size_t meant = walked; meant-- > 0;) {
    bool countsTiles = stepOf(point.offsets[meant]) == extent;
    bool startsTile = isTooShort && point.offsets[meant]->index() == 0 && !point.offsets[walked]->index() &&
                      point.buffer.shape[meant]->bounds.high >= extent;
    if (!countsTiles && !startsTile)
      continue;
    const Node *node = operandNode(call, isSource);
    if (Diagnostic *finding =
            report(call.python, Code::CopyExtents, call.python.site(node),
                   "this walks " + llvm::Twine(extent) + " along axis " + llvm::Twine(walked) + " of `" +
                       point.buffer.name + "`, not along axis " + llvm::Twine(meant) +
                       "\nA point takes the tile's extents on its last axes: here " + formatExtents(point.extents) +
                       " of " + formatExtents(point.buffer.shape) + "."))
      proposeSlice(*finding, node, point, walked, meant);
    return;
  }
}

std::string explainOpenEnd(const Region &region) {
  for (auto [offset, extent, size] : llvm::zip_equal(region.offsets, region.extents, region.buffer.shape))
    if (offset->index() && extent->index() && size->index() && *offset->index() > 0 &&
        *extent->index() == 2 * *size->index() - *offset->index())
      return "\nA slice's length is its end minus its start as written, so for the last elements write `" +
             std::to_string(*offset->index()) + ":`.";
  return {};
}

void checkExtents(Call &call, const Region &decider, const Region &follower, bool destDecides, StringRef sizes,
                  bool hasGrown) {
  Interpreter &python = call.python;
  std::string moved = formatExtents(decider.extents);
  std::string openEnd = explainOpenEnd(decider) + explainOpenEnd(follower);
  python::Site site = python.site(operandNode(call, destDecides));
  std::string name = "`" + follower.buffer.name + "`";
  if (hasGrown) {
    report(python, Code::CopyExtents, python.site(),
           sizes + ", and a copy does not broadcast\nPast its shape a source reads as zero, and a destination drops "
                   "what it is given.");
    return;
  }
  for (auto [own, other] : llvm::zip(decider.wideAxes(), follower.wideAxes())) {
    Expr *length = follower.extents[other];
    std::optional<int64_t> excess = constantDifference(*length, *decider.extents[own]);
    bool isMask = !excess && decider.extents[own]->index() && follower.form == Form::Slice && looksLikeMask(length) &&
                  !stopsAtEdge(Exprs(python), follower.offsets[other], length, follower.buffer.shape[other]);
    StringRef verb = destDecides ? "read" : "written";
    if (excess.value_or(0) > 0 || (excess.value_or(0) < 0 && (follower.form == Form::Whole || !openEnd.empty())))
      report(python, Code::CopyExtents, site, sizes + ", and " + moved + " elements are moved" + openEnd);
    else if (excess.value_or(0) < 0)
      report(python, Code::ShortSlice, site,
             sizes + ", and a slice's end is not a mask\nAll " + moved + " elements are moved, so " + name + " is " +
                 verb + " up to " + llvm::Twine(-*excess) + " past the slice's end on axis " + llvm::Twine(other) +
                 ".");
    else if (isMask)
      report(python, Code::ShortSlice, site,
             "this slice's end is not a mask: all " + moved + " elements are " + verb +
                 ", however short it is\nNot proven: that it is ever shorter than that on axis " + llvm::Twine(other) +
                 " and ends inside " + name + ".");
    else
      continue;
    return;
  }
}

void checkSingleElement(Tracer &tracer, Call &call) {
  Interpreter &python = call.python;
  bool isCopy = call.find("src") != nullptr;
  StringRef parameter = isCopy ? "dst" : "buffer";
  if (!call[parameter].as<Expr>() || (isCopy && !call["src"].as<Expr>()) || tracer.isInParallel())
    return;
  Region *dest = toRegion(python, call[parameter]);
  Region *source = isCopy ? toRegion(python, call["src"]) : dest;
  auto isPerThread = [](const Region *region) {
    return llvm::any_of(region->offsets, [](const Expr *offset) { return offset->variesByThread; });
  };
  auto isFirstOfRow = [](const Region *region) { return region->offsets.size() == 1 && region->offsets[0]->index(); };
  if (!dest || !source || !looksLikeOrigin(*dest) || !looksLikeOrigin(*source) || isPerThread(dest) ||
      isPerThread(source) || (isFirstOfRow(dest) && isFirstOfRow(source)))
    return;
  const Node *node = writtenFor(call, parameter);
  Diagnostic *finding =
      report(python, Code::SingleElement, isCopy ? python.site() : python.site(node),
             isCopy ? "both sides of this copy are points, so it moves one element\n"
                      "Not proven: that a tile was meant. One side must be a slice or a whole buffer for that."
                    : "`" + call.name.str() + "` of a point writes one element of `" + dest->buffer.name +
                          "`\nNot proven: that a row or a tile was meant. That takes a slice.");
  if (finding && node && node->is(Kind::Subscript) && (*node)[1].is(Kind::Tuple) && dest->offsets.back()->index() == 0)
    finding->fixes.push_back({"take the whole row", {syntax::replace(*(*node)[1].children.back(), ":")}});
}

void reportDroppedStrides(Call &call, const Buffer &source) {
  bool isKnown = llvm::all_of(source.strides, [](Expr *stride) { return stride->index().has_value(); });
  report(
      call.python, Code::DroppedStrides, call.python.site(),
      "this takes `" + source.name + "` for dense, but its strides are " + formatExtents(source.strides) +
          (isKnown ? "\nThe result reaches other elements." : "\nNot proven: that they are ever not the dense ones.") +
          " `T.view` takes `strides=`.");
}

void reportFragmentSlice(Call &call, const Region &source) {
  report(call.python, Code::UpstreamMiscompile, call.python.site(call.nodeOf("buffer")),
         "TileLang 0.1.16 ignores this slice's bounds and reduces all of `" + source.buffer.name +
             "`\nTilewright reduces the slice. For both to agree, copy it to a fragment of its own first.");
}

} // namespace tw::language::traps
