// The syntax tree of a Python file.
//
// Invariant: any input gives a tree. A statement with a mistake is one `Broken` node and one diagnostic, and no tree
// is deeper than `maxNesting`, so walking one by recursion is safe.
#pragma once

#include "support/Diagnostic.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Allocator.h"

#include <memory>

namespace tw::syntax {

constexpr size_t maxFileBytes = 1 << 20;
constexpr int maxNesting = 400;

/// Each comment lists the children; one marked `?` may be null.
enum class Kind : uint8_t {
  Name,          ///< `text`
  Integer,       ///< `text`, as written
  Float,         ///< `text`, as written
  String,        ///< `text`, decoded
  FormatString,  ///< String or Interpolation...
  Interpolation, ///< value, format?; `text` is the conversion
  True,
  False,
  None,
  Ellipsis,
  Tuple,             ///< items...
  List,              ///< items...
  Set,               ///< items...
  Dict,              ///< Pair or DoubleStarred...
  Pair,              ///< key, value
  Starred,           ///< value
  DoubleStarred,     ///< value
  Keyword,           ///< value; `text` is the name
  Attribute,         ///< object; `text` is the name
  Subscript,         ///< object, index
  Slice,             ///< start?, stop?, step?
  Call,              ///< callee, arguments...
  Unary,             ///< operand; `op`
  Binary,            ///< left, right; `op`
  Compare,           ///< first operand, Comparison...
  Comparison,        ///< right operand; `op`
  And,               ///< left, right
  Or,                ///< left, right
  Not,               ///< operand
  Conditional,       ///< condition, then, otherwise
  Lambda,            ///< Parameters, body
  Walrus,            ///< Name, value
  ListComprehension, ///< element, then ForClause or a condition...
  SetComprehension,
  DictComprehension,
  Generator,
  ForClause,  ///< target, iterable
  Yield,      ///< value?
  YieldFrom,  ///< iterable
  Parameters, ///< Parameter...
  Parameter,  ///< annotation?, default?; `text` is the name, and `passing`

  Block,      ///< statements...
  Expression, ///< value
  Assign,     ///< value, targets...
  AugAssign,  ///< target, value; `op`
  AnnAssign,  ///< target, annotation, value?
  If,         ///< condition, Block, Block?
  For,        ///< target, iterable, Block, Block?
  While,      ///< condition, Block, Block?
  With,       ///< manager, target?, Block
  Try,        ///< Block, else Block?, finally Block?, Handler...
  Handler,    ///< type?, Name?, Block
  Def,        ///< Name, Tuple of decorators, Parameters or Broken, Block
  Class,      ///< Name, Tuple of decorators, Tuple of bases or Broken, Block
  Return,     ///< value?
  Raise,      ///< value?
  Assert,     ///< condition, message?
  Delete,     ///< target
  Pass,
  Break,
  Continue,
  Global,     ///< Name...
  Nonlocal,   ///< Name...
  Import,     ///< the Name bound, String of the module bound; `text` is the module imported
  ImportFrom, ///< the Name bound?, String of the name taken or "*"; `text` is the module, with its leading dots
  Broken,     ///< the Names it may have bound, and the Blocks under it
  Opaque,     ///< valid Python that we do not evaluate; children as for Broken, and `text` says what it is
};

enum class Op : uint8_t {
  // clang-format off
  Add, Sub, Mul, Div, FloorDiv, Mod, Pow, MatMul, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight,
  Less, LessEqual, Greater, GreaterEqual, Equal, NotEqual, In, NotIn, Is, IsNot, Invert,
  // clang-format on
};

llvm::StringRef spellingOf(Op op);
inline bool isComparison(Op op) { return op >= Op::Less && op <= Op::NotEqual; }

enum class Passing : uint8_t { Either, PositionalOnly, KeywordOnly, ExtraPositional, ExtraKeywords };

class Tree;

struct Node {
  Kind kind;
  Op op = Op::Add;
  Passing passing = Passing::Either;
  uint32_t begin = 0; ///< Byte offsets into the tree's text.
  uint32_t end = 0;
  llvm::StringRef text;
  llvm::ArrayRef<const Node *> children;
  const Tree *tree = nullptr;

  const Node &operator[](size_t index) const { return *children[index]; }
  bool is(Kind other) const { return kind == other; }
  bool contains(const Node &other) const { return tree == other.tree && begin <= other.begin && other.end <= end; }
  SourceRange range() const;
  llvm::StringRef source() const;
};

/// Visits `node` and what is under it in source order; `visit` returns whether to go into the children.
void walk(const Node &node, llvm::function_ref<bool(const Node &)> visit);
/// Visits each Name that running `node` may bind in its own scope.
void forEachBoundName(const Node &node, llvm::function_ref<void(llvm::StringRef)> visit);
/// The last name of `a`, `a.b` or a call or subscript of one; else empty.
llvm::StringRef lastNameOf(const Node &node);
/// What is left of `node` without its attributes, subscripts and calls.
const Node &rootOf(const Node &node);

struct Comment {
  uint32_t begin = 0;
  uint32_t end = 0;
};

class Tree {
public:
  /// Has no statements yet. The text loses its byte-order mark, and every line ends in "\n".
  Tree(std::string path, llvm::StringRef text);
  Tree(const Tree &) = delete;
  Tree &operator=(const Tree &) = delete;

  const std::string &path() const { return path_; }
  llvm::StringRef text() const { return text_; }
  SourceRange range(uint32_t begin, uint32_t end) const;

  Node *create(Kind kind, uint32_t begin, uint32_t end, llvm::ArrayRef<const Node *> children = {},
               llvm::StringRef text = {});
  /// A copy that lives as long as the tree.
  llvm::StringRef save(llvm::StringRef text) { return text.copy(allocator_); }
  void report(Code code, uint32_t begin, uint32_t end, std::string message);

  const Node *root = nullptr; ///< A Block.
  std::vector<Comment> comments;
  std::vector<Diagnostic> diagnostics;

private:
  void repairEncoding();
  Position position(uint32_t offset) const;

  std::string path_;
  std::string text_;
  std::vector<uint32_t> lineStarts_;
  llvm::BumpPtrAllocator allocator_;
};

/// What to accept although Python does not.
enum class Leniency : uint8_t { None, RepeatedKeywords };

std::unique_ptr<Tree> parse(std::string path, llvm::StringRef text, Leniency leniency = Leniency::None);
/// The value of a tree that is one expression with no mistake, or null.
const Node *soleExpression(const Tree &tree);

} // namespace tw::syntax
