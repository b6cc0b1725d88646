// Parses one logical line with tree-sitter and converts it to our nodes.
//
// The grammar accepts more than Python does and groups a few operators differently; both are put right here.
// Invariant: a line gives nodes or one problem, never both.
#pragma once

#include "syntax/Lines.h"

#include "llvm/ADT/SmallVector.h"

#include <tree_sitter/api.h>

namespace tw::syntax {

using Nodes = llvm::SmallVector<const Node *, 6>;

class LineParser {
public:
  LineParser(Tree &tree, Leniency leniency);

  /// The statements in `text`, which stands at `offset` of the tree's text. A compound statement has the Block that
  /// follows its colon on this line, which may be empty. `depth` is how deep the line lies in the tree.
  Nodes parse(llvm::StringRef text, uint32_t offset, int depth);
  /// Why the last line gave nothing.
  std::optional<Problem> problem;

private:
  /// A tree-sitter node with its named children.
  struct Syntax {
    TSNode node;
    llvm::StringRef type;
    llvm::SmallVector<TSNode, 4> parts;
  };

  Syntax open(TSNode node);
  uint32_t beginOf(TSNode node) const { return offset_ + ts_node_start_byte(node); }
  uint32_t endOf(TSNode node) const { return offset_ + ts_node_end_byte(node); }
  llvm::StringRef textOf(TSNode node) const { return tree_.text().slice(beginOf(node), endOf(node)); }
  /// The tokens between two nodes.
  llvm::StringRef between(TSNode left, TSNode right) const;
  Node *make(Kind kind, TSNode node, llvm::ArrayRef<const Node *> children = {}, llvm::StringRef text = {});
  /// Notes the line's first problem, and gives a node to go on with.
  const Node *reject(TSNode node, std::string message, Code code = Code::SyntaxError);
  void describeError(TSNode root);

  // Statements.cpp
  void appendStatement(TSNode node, Nodes &out);
  const Node *simpleStatement(const Syntax &syntax);
  const Node *compoundStatement(const Syntax &syntax);
  const Node *withStatement(const Syntax &syntax, const Node *body);
  const Node *assignment(TSNode node);
  const Node *target(TSNode node);
  void appendImports(const Syntax &syntax, Nodes &out);
  const Node *block(TSNode node);
  const Node *parameters(TSNode node);

  // Expressions.cpp
  const Node *expression(TSNode node);
  const Node *optionalExpression(const Syntax &syntax, size_t index);
  Nodes expressions(llvm::ArrayRef<TSNode> nodes);
  const Node *composite(const Syntax &syntax);
  const Node *operation(const Syntax &syntax);
  const Node *binary(Op op, const Node *left, const Node *right, TSNode node);
  const Node *bitwiseChain(TSNode node);
  const Node *comparison(const Syntax &syntax);
  const Node *conditional(const Syntax &syntax);
  const Node *subscript(const Syntax &syntax);
  const Node *slice(const Syntax &syntax);
  const Node *comprehension(Kind kind, const Syntax &syntax);
  Nodes arguments(TSNode node);
  const Node *withStarOutside(Node *node);
  Op operatorOf(llvm::StringRef spelling, TSNode node);

  // Literals.cpp
  const Node *number(TSNode node, Kind kind);
  const Node *string(const Syntax &syntax);
  void appendInterpolation(TSNode node, Nodes &out);

  Tree &tree_;
  Leniency leniency_;
  std::unique_ptr<TSParser, void (*)(TSParser *)> parser_;
  std::unique_ptr<TSTreeCursor, void (*)(TSTreeCursor *)> cursor_;
  std::string line_;
  uint32_t offset_ = 0;
  int depth_ = 0;
  /// Where the target of an `as` goes, while a `with` item is converted.
  const Node **alias_ = nullptr;
};

} // namespace tw::syntax
