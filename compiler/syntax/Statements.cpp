// Runs tree-sitter on a line, and converts its statements.
#include "syntax/LineParser.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

extern "C" const TSLanguage *tree_sitter_python(); // NOLINT(readability-identifier-naming)

using llvm::StringRef;

namespace tw::syntax {
namespace {

/// Tree-sitter's recovery can take quadratic time on a long line.
constexpr uint64_t lineTimeLimitMicroseconds = 2'000'000;

bool isAssignable(const Node &node) {
  if (node.is(Kind::Tuple) || node.is(Kind::List) || node.is(Kind::Starred))
    return llvm::all_of(node.children, [](const Node *item) { return isAssignable(*item); });
  return node.is(Kind::Name) || node.is(Kind::Attribute) || node.is(Kind::Subscript);
}

void deleteCursor(TSTreeCursor *cursor) {
  ts_tree_cursor_delete(cursor);
  std::default_delete<TSTreeCursor>()(cursor);
}

} // namespace

LineParser::LineParser(Tree &tree, Leniency leniency)
    : tree_(tree), leniency_(leniency), parser_(ts_parser_new(), ts_parser_delete),
      cursor_(new TSTreeCursor{}, deleteCursor) {
  ts_parser_set_language(parser_.get(), tree_sitter_python());
  ts_parser_set_timeout_micros(parser_.get(), lineTimeLimitMicroseconds);
}

Nodes LineParser::parse(StringRef text, uint32_t offset, int depth) {
  problem.reset();
  line_.assign(text.data(), text.size());
  line_ += '\n';
  offset_ = offset;
  depth_ = depth;
  std::unique_ptr<TSTree, void (*)(TSTree *)> parsed(
      ts_parser_parse_string(parser_.get(), nullptr, line_.data(), line_.size()), ts_tree_delete);
  if (!parsed) {
    ts_parser_reset(parser_.get());
    problem = Problem{offset, offset + 1, "this statement takes too long to parse", Code::Unsupported};
    return {};
  }
  TSNode root = ts_tree_root_node(parsed.get());
  Nodes statements;
  if (ts_node_has_error(root))
    describeError(root);
  else
    for (TSNode part : open(root).parts)
      appendStatement(part, statements);
  return problem ? Nodes() : statements;
}

LineParser::Syntax LineParser::open(TSNode node) {
  Syntax syntax{node, ts_node_type(node), {}};
  ts_tree_cursor_reset(cursor_.get(), node);
  for (bool more = ts_tree_cursor_goto_first_child(cursor_.get()); more;
       more = ts_tree_cursor_goto_next_sibling(cursor_.get())) {
    TSNode child = ts_tree_cursor_current_node(cursor_.get());
    if (ts_node_is_named(child) && !ts_node_is_extra(child))
      syntax.parts.push_back(child);
  }
  return syntax;
}

StringRef LineParser::between(TSNode left, TSNode right) const {
  return StringRef(line_).slice(ts_node_end_byte(left), ts_node_start_byte(right)).trim();
}

Node *LineParser::make(Kind kind, TSNode node, llvm::ArrayRef<const Node *> children, StringRef text) {
  uint32_t lineEnd = offset_ + line_.size() - 1;
  return tree_.create(kind, std::min(beginOf(node), lineEnd), std::min(endOf(node), lineEnd), children, text);
}

const Node *LineParser::reject(TSNode node, std::string message, Code code) {
  const Node *broken = make(Kind::Broken, node);
  if (!problem)
    problem = Problem{broken->begin, broken->end, std::move(message), code};
  return broken;
}

void LineParser::describeError(TSNode root) {
  TSNode culprit = root;
  for (bool isDeeper = true; isDeeper && StringRef(ts_node_type(culprit)) != "ERROR";) {
    isDeeper = false;
    ts_tree_cursor_reset(cursor_.get(), culprit);
    for (bool more = ts_tree_cursor_goto_first_child(cursor_.get()); more && !isDeeper;
         more = ts_tree_cursor_goto_next_sibling(cursor_.get())) {
      TSNode child = ts_tree_cursor_current_node(cursor_.get());
      isDeeper = ts_node_has_error(child);
      if (isDeeper)
        culprit = child;
    }
  }
  StringRef line = StringRef(line_).rtrim();
  auto lineEnd = static_cast<uint32_t>(offset_ + line.size());
  if (llvm::is_contained({"if", "for", "while", "with", "def", "class"}, firstWord(line)) && !line.contains(':'))
    problem = Problem{lineEnd - 1, lineEnd, "expected `:` at the end of this line"};
  else if (StringRef("+-*/%=,.<>&|^@").contains(line.back()))
    problem = Problem{lineEnd - 1, lineEnd, std::string("expected something after `") + line.back() + "`"};
  else if (ts_node_is_missing(culprit))
    problem = Problem{std::min(beginOf(culprit), lineEnd - 1), std::min(beginOf(culprit) + 1, lineEnd),
                      ts_node_is_named(culprit) ? "expected an expression here"
                                                : std::string("expected `") + ts_node_type(culprit) + "` here"};
  else
    reject(culprit, "invalid syntax");
}

void LineParser::appendStatement(TSNode node, Nodes &out) {
  Syntax syntax = open(node);
  if (syntax.type.contains("import"))
    appendImports(syntax, out);
  else if (!syntax.parts.empty() && StringRef(ts_node_type(syntax.parts.back())) == "block")
    out.push_back(compoundStatement(syntax));
  else
    out.push_back(simpleStatement(syntax));
}

const Node *LineParser::simpleStatement(const Syntax &syntax) {
  TSNode node = syntax.node;
  if (syntax.type == "expression_statement") {
    if (StringRef(ts_node_type(syntax.parts[0])).ends_with("assignment"))
      return assignment(syntax.parts[0]);
    Nodes values = expressions(syntax.parts);
    bool isTuple = values.size() > 1 || textOf(node).ends_with(",");
    return make(Kind::Expression, node, isTuple ? make(Kind::Tuple, node, values) : values[0]);
  }
  Kind kind = llvm::StringSwitch<Kind>(firstWord(textOf(node)))
                  .Case("return", Kind::Return)
                  .Case("raise", Kind::Raise)
                  .Case("assert", Kind::Assert)
                  .Case("del", Kind::Delete)
                  .Case("pass", Kind::Pass)
                  .Case("break", Kind::Break)
                  .Case("continue", Kind::Continue)
                  .Case("global", Kind::Global)
                  .Case("nonlocal", Kind::Nonlocal)
                  .Case("type", Kind::Opaque)
                  .Default(Kind::Broken);
  switch (kind) {
  case Kind::Return:
  case Kind::Raise:
    return make(kind, node, {optionalExpression(syntax, 0)});
  case Kind::Assert:
    return make(kind, node, {expression(syntax.parts[0]), optionalExpression(syntax, 1)});
  case Kind::Delete:
    return make(kind, node, target(syntax.parts[0]));
  case Kind::Opaque:
    return make(kind, node, expression(syntax.parts[0]), "a `type` statement");
  case Kind::Broken:
    return reject(node, "`" + firstWord(textOf(node)).str() + "` needs parentheses around its arguments");
  default:
    return make(kind, node, expressions(syntax.parts));
  }
}

const Node *LineParser::compoundStatement(const Syntax &syntax) {
  TSNode node = syntax.node;
  const Node *body = block(syntax.parts.back());
  if (syntax.type == "if_statement" || syntax.type == "while_statement")
    return make(syntax.type == "if_statement" ? Kind::If : Kind::While, node,
                {expression(syntax.parts[0]), body, nullptr});
  if (syntax.type == "for_statement")
    return make(Kind::For, node, {target(syntax.parts[0]), expression(syntax.parts[1]), body, nullptr});
  if (syntax.type == "with_statement")
    return withStatement(syntax, body);
  bool isFunction = syntax.type == "function_definition";
  if (!isFunction && syntax.type != "class_definition")
    return reject(node, "invalid syntax");
  const Node *name = expression(syntax.parts[0]);
  const Node *signature = make(Kind::Tuple, syntax.parts[0]);
  for (TSNode part : syntax.parts) {
    if (StringRef(ts_node_type(part)) == "parameters")
      signature = parameters(part);
    else if (StringRef(ts_node_type(part)) == "argument_list")
      signature = make(Kind::Tuple, part, arguments(part));
  }
  return make(isFunction ? Kind::Def : Kind::Class, node, {name, nullptr, signature, body}, name->text);
}

/// `with a, b:` becomes one statement inside another.
const Node *LineParser::withStatement(const Syntax &syntax, const Node *body) {
  Syntax clause = open(syntax.parts[0]);
  if (depth_ + 2 * static_cast<int>(clause.parts.size()) > maxNesting / 2)
    return reject(syntax.node, "this statement is nested too deeply", Code::Unsupported);
  const Node *statement = nullptr;
  for (TSNode item : llvm::reverse(clause.parts)) {
    const Node *alias = nullptr;
    llvm::SaveAndRestore expectAlias(alias_, &alias);
    const Node *manager = expression(open(item).parts[0]);
    if (alias && !isAssignable(*alias))
      reject(item, "this cannot be assigned to");
    statement = make(Kind::With, syntax.node, {manager, alias, statement ? make(Kind::Block, item, statement) : body});
  }
  return statement;
}

const Node *LineParser::target(TSNode node) {
  const Node *result = expression(node);
  return isAssignable(*result) ? result : reject(node, "this cannot be assigned to");
}

const Node *LineParser::assignment(TSNode node) {
  Syntax syntax = open(node);
  if (syntax.type == "augmented_assignment") {
    Node *result = make(Kind::AugAssign, node, {target(syntax.parts[0]), expression(syntax.parts[1])});
    result->op = operatorOf(between(syntax.parts[0], syntax.parts[1]).drop_back(), node);
    if ((*result)[0].is(Kind::Tuple) || (*result)[0].is(Kind::List) || (*result)[0].is(Kind::Starred))
      return reject(syntax.parts[0], "an augmented assignment takes one target");
    return result;
  }
  if (between(syntax.parts[0], syntax.parts[1]) == ":")
    return make(Kind::AnnAssign, node,
                {target(syntax.parts[0]), expression(syntax.parts[1]), optionalExpression(syntax, 2)});
  Nodes children{nullptr};
  for (; syntax.type == "assignment" && syntax.parts.size() == 2; syntax = open(syntax.parts[1]))
    children.push_back(target(syntax.parts[0]));
  children[0] = expression(syntax.node);
  return make(Kind::Assign, node, children);
}

void LineParser::appendImports(const Syntax &syntax, Nodes &out) {
  if (syntax.type == "future_import_statement") {
    out.push_back(make(Kind::Pass, syntax.node));
    return;
  }
  bool isFrom = syntax.type == "import_from_statement";
  for (TSNode item : llvm::drop_begin(syntax.parts, isFrom ? 1 : 0)) {
    Syntax parts = open(item);
    if (isKeyword(firstWord(textOf(item))))
      reject(item, "expected a name to import");
    bool hasAlias = parts.type == "aliased_import";
    StringRef name = textOf(hasAlias ? parts.parts[0] : item);
    const Node *bound = name == "*" ? nullptr : expression(parts.parts[hasAlias ? 1 : 0]);
    if (isFrom)
      out.push_back(make(Kind::ImportFrom, item, {bound, make(Kind::String, item, {}, name)}, textOf(syntax.parts[0])));
    else
      out.push_back(
          make(Kind::Import, item, {bound, make(Kind::String, item, {}, hasAlias ? name : firstWord(name))}, name));
  }
}

const Node *LineParser::block(TSNode node) {
  Nodes statements;
  for (TSNode part : open(node).parts)
    appendStatement(part, statements);
  return make(Kind::Block, node, statements);
}

const Node *LineParser::parameters(TSNode node) {
  llvm::SmallVector<Node *> result;
  Passing passing = Passing::Either;
  for (TSNode part : open(node).parts) {
    Syntax syntax = open(part);
    if (syntax.type == "positional_separator") {
      for (Node *earlier : result)
        earlier->passing = Passing::PositionalOnly;
      continue;
    }
    size_t stars = textOf(part).take_while([](char character) { return character == '*'; }).size();
    Passing own = stars == 0 ? passing : stars == 1 ? Passing::ExtraPositional : Passing::ExtraKeywords;
    if (stars == 1)
      passing = Passing::KeywordOnly;
    if (syntax.type == "keyword_separator")
      continue;
    StringRef name = firstWord(textOf(part).ltrim("* "));
    const Node *annotation = syntax.type.starts_with("typed") ? expression(syntax.parts[1]) : nullptr;
    const Node *fallback = syntax.type.contains("default") ? expression(syntax.parts.back()) : nullptr;
    if (name.empty() || isKeyword(name))
      reject(part, "expected the name of a parameter");
    else if (llvm::any_of(result, [&](const Node *earlier) { return earlier->text == name; }))
      reject(part, "there is already a parameter named `" + name.str() + "`");
    else if (own == Passing::Either && !fallback && !result.empty() && result.back()->children[1])
      reject(part, "a parameter without a default cannot follow one with a default");
    result.push_back(make(Kind::Parameter, part, {annotation, fallback}, name));
    result.back()->passing = own;
  }
  return make(Kind::Parameters, node, Nodes(result.begin(), result.end()));
}

} // namespace tw::syntax
