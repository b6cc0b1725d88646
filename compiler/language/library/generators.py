"""The random generators that keep a state. Each gives the stream of cuRAND's generator of the same name.

Their states follow linear recurrences. To skip n steps, we evaluate x^n, modulo the recurrence's characteristic
polynomial, at the step. A polynomial is stored like a state, lowest power first.
"""

from typing import Any

import tilelang.language as T


@T.macro
def _assign(words: Any, values: Any) -> None:
    for i, value in enumerate(values):
        words[i] = T.cast(value, words.dtype)


@T.macro
def _evaluate(recurrence: Any, polynomial: Any, step: Any, words: Any) -> None:
    total = T.alloc_local(words.shape, words.dtype)
    T.clear(total)
    for i in T.serial(recurrence.degree):
        step(total)
        recurrence.add(total, words, polynomial, recurrence.degree - 1 - i)
    for i in T.unroll(words.shape[0]):
        words[i] = total[i]


@T.macro
def _skip(recurrence: Any, words: Any, polynomial: Any, count: Any) -> None:
    power = T.alloc_local(words.shape, words.dtype)
    _assign(power, polynomial)
    left = T.alloc_var("uint64")
    left = count
    while left != 0:
        if (left & 1) != 0:
            _evaluate(recurrence, power, recurrence.step, words)
        _evaluate(recurrence, power, recurrence.times_x, power)
        left = left >> 1


@T.macro
def _start(recurrence: Any, values: Any, sequence: Any, offset: Any) -> Any:
    words = T.alloc_local((len(values),), recurrence.dtype)
    _assign(words, values)
    _skip(recurrence, words, recurrence.between_sequences, sequence)
    _skip(recurrence, words, recurrence.x, offset)
    return words


@T.macro
def _push(words: Any, value: Any) -> None:
    newest = value
    for i in T.unroll(words.shape[0] - 1):
        words[i] = words[i + 1]
    words[words.shape[0] - 1] = newest


@T.meta_class
class _Xorshift:
    """Over the field of two elements, with 32 coefficients in a word. Sequences are 2^67 steps apart."""

    degree, dtype, x = 160, "uint32", (2, 0, 0, 0, 0)
    characteristic = (0x00060001, 0x08610030, 0x00062121, 0x0F3C0035, 0x00000F0E)
    between_sequences = (0x26294934, 0x77BBC248, 0x1A87DAD0, 0x930052D4, 0x947E6DD2)

    @T.macro
    def step(self, words: Any) -> None:
        oldest = words[0] ^ (words[0] >> 2)
        _push(words, words[4] ^ (words[4] << 4) ^ oldest ^ (oldest << 1))

    @T.macro
    def times_x(self, words: Any) -> None:
        overflow = words[4] >> 31
        for i in [4, 3, 2, 1, 0]:
            carry = words[i - 1] >> 31 if i else T.uint32(0)
            words[i] = ((words[i] << 1) | carry) ^ (overflow * T.uint32(self.characteristic[i]))

    @T.macro
    def add(self, total: Any, words: Any, polynomial: Any, power: Any) -> None:
        bit = (polynomial[power // 32] >> T.uint32(power % 32)) & 1
        for i in T.unroll(5):
            total[i] = total[i] ^ (words[i] * bit)


@T.meta_class
class _Congruence:
    """Each term is the last three, oldest first, times `weights`. Sequences are 2^76 steps apart."""

    degree, dtype, x = 3, "uint64", (0, 1, 0)

    def __init__(self, modulus: int, weights: Any, between_sequences: Any) -> None:
        self.modulus = T.uint64(modulus)
        self.weights = [T.uint64(weight % modulus) for weight in weights]
        self.between_sequences = between_sequences

    def step(self, words: Any) -> None:
        _push(words, sum(words[i] * self.weights[i] % self.modulus for i in [0, 1, 2]) % self.modulus)

    @T.macro
    def times_x(self, words: Any) -> None:
        overflow = words[2]
        for i in [2, 1, 0]:
            words[i] = ((words[i - 1] if i else T.uint64(0)) + overflow * self.weights[i]) % self.modulus

    @T.macro
    def add(self, total: Any, words: Any, polynomial: Any, power: Any) -> None:
        for i in T.unroll(3):
            total[i] = (total[i] + words[i] * polynomial[power]) % self.modulus


@T.meta_class
class curandStateXORWOW_t:
    """Marsaglia's xorwow: a xorshift generator plus a counter."""

    def __init__(self, seed: Any, sequence: Any, offset: Any) -> None:
        low = (T.uint32(seed) ^ T.uint32(0xAAD26B49)) * T.uint32(1099087573)
        high = (T.uint32(seed >> 32) ^ T.uint32(0xF7DCEFDD)) * T.uint32(2591861531)
        values = low + 123456789, low ^ 362436069, high + 521288629, high ^ 88675123, low + 5783321
        self.words = _start(_Xorshift(), values, sequence, offset)
        self.counter = T.alloc_local((1,), "uint32")
        _assign(self.counter, [low + high + 6615241 + T.uint32(offset) * 362437])

    @T.macro
    def word(self) -> Any:
        _Xorshift().step(self.words)
        self.counter[0] = self.counter[0] + 362437
        return self.words[4] + self.counter[0]


@T.meta_class
class curandStateMRG32k3a_t:
    """L'Ecuyer's combination of two recurrences."""

    def __init__(self, seed: Any, sequence: Any, offset: Any) -> None:
        self.first = _Congruence(4294967087, (-810728, 1403580, 0), (82758667, 1871391091, 4127413238))
        self.second = _Congruence(4294944443, (-1370589, 0, 527612), (1511326704, 3759209742, 1610795712))
        low = T.if_then_else(seed == 0, T.uint64(1), T.uint64(T.uint32(seed) ^ T.uint32(0x55555555)))
        high = T.if_then_else(seed == 0, T.uint64(1), (seed >> 32) ^ T.uint64(0xAAAAAAAA))
        self.words = [
            _start(part, [factor * 12345 % part.modulus for factor in factors], sequence, offset)
            for part, factors in ((self.first, (low, high, low)), (self.second, (high, low, high)))
        ]

    def _next(self) -> Any:
        self.first.step(self.words[0])
        self.second.step(self.words[1])
        first, second = self.words[0][2], self.words[1][2]
        return T.float64(T.if_then_else(first <= second, first + self.first.modulus, first) - second)

    def word(self) -> Any:
        return T.uint32(self._next() * T.float64(1.000000048662))

    def fraction(self) -> Any:
        return self._next() * T.float64(2.3283065498378288e-10)
