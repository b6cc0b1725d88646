"""The values that an integer expression of generated CUDA takes, over the trips of the loops around it."""

import itertools
import operator
import re
from collections.abc import Callable

Values = dict[str, int]
Expression = Callable[[Values], int]
# Whatever the text does not give, such as a counter in a variable, goes through this many values, all in step.
SAMPLES = 12
UNKNOWN = ""
TOKEN = re.compile(r"0x[0-9a-f]+|\d+|[A-Za-z_][\w:.]*|<<|>>|[<>=!]=|&&|\|\||\S")
LEVELS: list[dict[str, Callable[[int, int], int]]] = [
    {"||": lambda left, right: bool(left or right)},
    {"&&": lambda left, right: bool(left and right)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": operator.lshift, ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": operator.floordiv, "%": operator.mod},
]


class Scope:
    """What the lines so far have defined."""

    def __init__(self, source: str) -> None:
        self.definitions: dict[str, str] = {}
        self.variables = set(re.findall(r"^\s*(\w+) = ", source, re.M))
        # Our rings count their slots in a variable that wraps.
        wraps = re.findall(r"const bool (\w+) = \w+ == (\d+);\s*(?:#line.*\s*)*(\w+)\[0\] = \1 \? 0 :", source)
        self.loops = {name: range(int(last) + 1) for _, last, name in wraps}

    def read(self, line: str) -> None:
        if loop := re.match(r"for \(int (\w+) = (\d+); \w+ < (\d+);", line):
            self.loops[loop[1]] = range(int(loop[2]), int(loop[3]))[:SAMPLES]
        definition = re.fullmatch(r"(?:const )?(?:int|bool|tw::int64) (\w+) = (.*);", line)
        if definition and definition[1] not in self.variables:
            self.definitions[definition[1]] = definition[2]

    def values_of(self, text: str) -> set[int]:
        counters: set[str] = set()
        expression = _Parser(text, self, counters).parse()
        ranges = {name: self.loops.get(name, range(SAMPLES)) for name in counters}
        return {expression(dict(zip(ranges, each, strict=True))) for each in itertools.product(*ranges.values())}


class _Parser:
    def __init__(self, text: str, scope: Scope, counters: set[str]) -> None:
        text = re.sub(r"(?<=\w)<[\w:]+>|\(int\)|(?<=[\da-f])(?:ll|u)\b", "", text)
        self.tokens = TOKEN.findall(text)[::-1]
        self.scope, self.counters = scope, counters

    def take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else None

    def parse(self) -> Expression:
        condition = self.binary(0)
        if not self.take("?"):
            return condition
        chosen = self.parse()
        self.take(":")
        other = self.parse()
        return lambda values: chosen(values) if condition(values) else other(values)

    def binary(self, level: int) -> Expression:
        if level == len(LEVELS):
            return self.operand()
        result = self.binary(level + 1)
        while symbol := self.take(*LEVELS[level]):
            result = self.combine(LEVELS[level][symbol], result, self.binary(level + 1))
        return result

    @staticmethod
    def combine(function: Callable[[int, int], int], left: Expression, right: Expression) -> Expression:
        return lambda values: function(left(values), right(values))

    def counter(self, name: str) -> Expression:
        self.counters.add(name)
        return lambda values: values[name]

    def arguments(self, closer: str) -> list[Expression]:
        arguments = []
        while not self.take(closer):
            arguments.append(self.parse())
            self.take(",")
        return arguments

    def operand(self) -> Expression:
        token = self.tokens.pop()
        if token in ("-", "!"):
            return self.combine(operator.sub if token == "-" else operator.eq, lambda _: 0, self.operand())
        if token == "(":
            return self.arguments(")")[0]
        if token[0].isdigit() or token in ("true", "false"):
            return lambda _: int(token, 0) if token[0].isdigit() else int(token == "true")
        if self.take("["):
            self.arguments("]")
        elif self.take("("):
            arguments = self.arguments(")")
            if token == "tw::floorDivide":
                return self.combine(operator.floordiv, *arguments)
            # The allocation's address is read from memory. Any other call of one argument is a cast.
            return (lambda _: 0) if token == "tw::at" else arguments[0] if arguments else self.counter(UNKNOWN)
        if token in self.scope.definitions:
            return _Parser(self.scope.definitions[token], self.scope, self.counters).parse()
        return self.counter(token if token in self.scope.loops else UNKNOWN)
