#include "syntax/Directive.h"

#include <doctest/doctest.h>

using namespace tw;
using namespace tw::syntax;

namespace {

/// "line:column message" for each finding.
std::string findingsOf(const std::string &text) {
  std::string all;
  for (auto tree = parse("a.py", text); const Diagnostic &finding : tree->diagnostics)
    all += (all.empty() ? "" : "\n") + std::to_string(finding.range.begin.line) + ":" +
           std::to_string(finding.range.begin.column) + " " + finding.message;
  return all;
}

std::string outlineOf(const std::string &text) {
  std::string outline;
  auto tree = parse("a.py", text);
  walk(*tree->root, [&](const Node &node) {
    outline += std::to_string(static_cast<int>(node.kind)) + node.text.str() + "@" +
               std::to_string(node.range().begin.line) + " ";
    return true;
  });
  return outline;
}

std::string repeated(const std::string &text, int count) {
  std::string result;
  while (count-- > 0)
    result += text;
  return result;
}

} // namespace

TEST_CASE("valid Python has no syntax error") {
  for (const char *text : {
           "def f():\n    x = (1 +\n  2)\n    return x\n",
           "x = [  # comment ) \n  1,\n\n]\ny = 1 + \\\n  2\n",
           "if a: b\nelif c: d; e\nelse: f\n",
           "try:\n  a\nexcept (A, B) as e:\n  b\nexcept:\n  c\nelse:\n  d\nfinally: e\n",
           "with (a as b, c as (d, e)): pass\n",
           "@a.b(c)\n# comment\n@d\nasync def f(a, /, b: int = 1, *c, d, **e) -> T[a:b]: await g\n",
           "x = f'{a[\"b\"]!r:>{w}}' f\"{d[\"k\"]}\" '''\n#(\n''' '\\''\n",
           "match x:\n  case [a, b]:\n    pass\n  case _: pass\nmatch = print = type = 1\n",
           "print(*a.b(), sep='')\nfor a, in b: pass\nlambda *a, b=1: 0\n",
           "größe = 变量 = 0_0\n\fx = 1\n",
           "from . import (a as b,\n c)\nfrom a.b import *\nimport a.b as c, d\n",
           "",
       })
    CHECK_MESSAGE(findingsOf(text) == "", std::string(text));
}

TEST_CASE("one mistake is one finding, where it is") {
  const std::pair<const char *, const char *> cases[] = {
      {"x = f(1,\ny = 2\nz = 3\n", "1:6 this `(` is never closed"},
      {"def f():\n  a = g([1, 2)\n  b = 1\n", "2:9 this `[` is never closed"},
      {"x = 1)\n", "1:6 this `)` closes nothing"},
      {"x = f('abc)\ny = 1\n", "1:7 this string is never closed"},
      {"x = '''abc\ny = (\n", "1:5 this string is never closed"},
      {"if x\n  a\nelse:\n  b\n", "1:4 expected `:` at the end of this line"},
      {"x = 1 +\ny = 2\n", "1:7 expected something after `+`"},
      {"T.\ny = 2\n", "1:2 expected something after `.`"},
      {"a\n  b\n  c\nd\n", "2:3 this line is indented, but nothing before it opens a block"},
      {"if a:\n    b\n  c\n    d\n", "3:3 this line's indentation matches no enclosing block"},
      {"if a:\n\tb\n        c\n", "3:9 this line mixes tabs and spaces differently from the lines around it"},
      {"for a in b:\nc\n", "1:1 expected an indented block after this line"},
      {"a\nelse:\n  b\n", "2:1 this `else` lines up with nothing that takes it"},
      {"try:\n  a\nb\n", "1:1 this `try` needs an `except` or a `finally`"},
      {"f(a=1, 2)\n", "1:8 a positional argument cannot follow a keyword argument"},
      {"f(a=1, a=2)\n", "1:8 `a` is passed twice"},
      {"def f(a=1, b): pass\n", "1:12 a parameter without a default cannot follow one with a default"},
      {"print 'x'\n", "1:1 `print` needs parentheses around its arguments"},
      {"x = 012\n", "1:5 a decimal integer cannot start with 0"},
      {"x = 1\x1b[0m\n", "1:6 the control character U+001B cannot stand outside a string"},
      {"return 1\n", "1:1 `return` is outside any function"},
      {"def f():\n  break\n", "2:3 `break` is outside any loop"},
      {"é = 1 <> 2\n", "1:5 `<>` is not an operator"},
      {"x = 1\ny = '\xff\xfe'\n", "2:6 this byte is not valid UTF-8"},
  };
  for (auto [text, finding] : cases)
    CHECK_MESSAGE(findingsOf(text) == finding, std::string(text));
}

TEST_CASE("line ends, a byte-order mark and tabs change nothing") {
  std::string clean = outlineOf("def f(a):\n    if a:\n        return '''x\ny'''\n");
  CHECK(outlineOf("\xEF\xBB\xBF"
                  "def f(a):\r\n    if a:\r\n        return '''x\r\ny'''\r\n") == clean);
  CHECK(outlineOf("def f(a):\r\tif a:\r\t\treturn '''x\ry'''") == clean);
}

TEST_CASE("input past a limit is refused") {
  CHECK(findingsOf(repeated("x = 1\n", 200'000)) == "1:1 this file is larger than the limit of 1 MiB");
  CHECK(findingsOf("x = " + repeated("(", 5000) + repeated(")", 5000)) ==
        "1:205 Python allows at most 200 nested brackets");
  for (const std::string &deep : {"x = " + repeated("1 + ", 5000) + "1", "x = " + repeated("-", 5000) + "1",
                                  "x = " + repeated("1 & ", 5000) + "1", "if a: b\n" + repeated("elif a: b\n", 5000)}) {
    auto tree = parse("a.py", deep);
    REQUIRE(tree->diagnostics.size() == 1);
    CHECK(tree->diagnostics[0].code == Code::Unsupported);
  }
}

TEST_CASE("a directive keeps literals and names, and warns of the rest") {
  auto tree = parse(
      "a.py",
      "x = '# <typecheck> no=1'\n## <typecheck> M=1, M=-2, t=T.float16, s=(1, 2), bad=4*2,\n# <typecheck> a=1 b=2\n");
  std::vector<Diagnostic> warnings;
  std::vector<Directive> directives = readDirectives(*tree, warnings);
  REQUIRE(directives.size() == 2);
  CHECK(directives[0].find("M")->source() == "-2");
  CHECK(directives[0].find("t")->text == "float16");
  CHECK(directives[0].find("s") != nullptr);
  CHECK(directives[0].find("bad") == nullptr);
  CHECK(directives[1].values.empty());
  CHECK(warnings.size() == 2);
}
