#include "layout/Matrix.h"
#include "layout/SharedLayout.h"
#include "layout/Spread.h"

#include "llvm/ADT/STLExtras.h"

#include <doctest/doctest.h>

#include <map>
#include <random>
#include <set>

using namespace tw::layout;

namespace {

Layout randomLayout(unsigned seed) {
  std::mt19937 random(seed);
  auto pick = [&](std::initializer_list<int64_t> values) { return values.begin()[random() % values.size()]; };
  llvm::SmallVector<FreeAxis> free;
  for (int64_t axis = pick({1, 2, 3}); axis > 0; --axis)
    free.push_back({pick({1, 3, 7, 8, 12, 20, 32}), random() % 8 == 0});
  int64_t threads = pick({1, 32, 48, 96, 128});
  llvm::SmallVector<Axis, 2> axes;
  for (auto [axis, digits] : llvm::zip_equal(free, spread(free, {Digit::thread(threads, 1)}, pick({1, 2, 8}))))
    axes.push_back({axis.extent, digits});
  return {axes, threads};
}

/// The threads that hold each element, by brute force.
std::map<Coordinates, std::set<int64_t>> holdersOf(const Layout &layout) {
  std::map<Coordinates, std::set<int64_t>> holders;
  for (int64_t thread = 0; thread < layout.threads(); ++thread)
    for (int64_t slot = 0; slot < layout.slots(); ++slot)
      if (Coordinates element = layout.elementAt(thread, slot); layout.contains(element)) {
        REQUIRE(layout.slotOf(element) == slot);
        holders[element].insert(thread);
      }
  return holders;
}

} // namespace

TEST_CASE("a spread layout gives every element to exactly its replicas") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Layout layout = randomLayout(seed);
    INFO(layout.str());
    auto holders = holdersOf(layout);
    REQUIRE(static_cast<int64_t>(holders.size()) == llvm::product_of(layout.shape(), int64_t{1}));
    for (const auto &[element, threads] : holders) {
      REQUIRE(static_cast<int64_t>(threads.size()) == layout.replication());
      REQUIRE(*threads.begin() == layout.firstHolder(element));
      REQUIRE(layout.holds(*threads.rbegin(), element));
    }
    REQUIRE(Layout::parse(layout.str()) == layout);
  }
}

TEST_CASE("a projection is held by whoever held any element that it stands for") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    Layout layout = randomLayout(seed);
    Layout rows = layout.project(0);
    for (const auto &[element, threads] : holdersOf(layout))
      for (int64_t thread : threads)
        REQUIRE_MESSAGE(rows.holds(thread, element[0]), layout.str());
  }
}

TEST_CASE("layouts said to have the same holders do") {
  int equalPairs = 0;
  for (unsigned seed = 0; seed < 60; ++seed)
    for (unsigned other = 0; other < seed; ++other) {
      Layout left = randomLayout(seed).project(0);
      Layout right = randomLayout(other).project(0);
      if (left.hasSameHolders(right)) {
        ++equalPairs;
        REQUIRE_MESSAGE(holdersOf(left) == holdersOf(right), left.str(), " and ", right.str());
      }
    }
  CHECK(equalPairs > 0);
}

TEST_CASE("odd extents are masked, not left to one thread") {
  llvm::SmallVector<Digits, 2> digits = spread({{203}}, {Digit::thread(128, 1)}, 4);
  Layout layout({{203, digits[0]}}, 128);
  CHECK(layout.slots() == 2);
  CHECK(layout.isMasked());
}

TEST_CASE("mma fragments match the PTX manual's formulas for m16n8k16") {
  Layout a = operandALayout(16, 16, 2, {1, 1});
  Layout b = operandBLayout(16, 8, 2, {1, 1});
  Layout c = accumulatorLayout(16, 8, {1, 1});
  for (int64_t lane = 0; lane < 32; ++lane) {
    int64_t group = lane >> 2;
    int64_t pair = lane % 4 * 2;
    for (int64_t i = 0; i < 8; ++i)
      CHECK(a.elementAt(lane, i) == Coordinates{group + (i % 4 < 2 ? 0 : 8), pair + (i & 1) + (i < 4 ? 0 : 8)});
    for (int64_t i = 0; i < 4; ++i) {
      CHECK(b.elementAt(lane, i) == Coordinates{pair + (i & 1) + (i < 2 ? 0 : 8), group});
      CHECK(c.elementAt(lane, i) == Coordinates{group + (i < 2 ? 0 : 8), pair + (i & 1)});
    }
  }
}

TEST_CASE("an accumulator is the next gemm's A operand only if warps own whole rows") {
  CHECK(accumulatorLayout(128, 64, {4, 1}) == operandALayout(128, 64, 2, {4, 1}));
  CHECK_FALSE(accumulatorLayout(128, 64, {2, 2}).hasSameHolders(operandALayout(128, 64, 2, {2, 2})));
}

TEST_CASE("panels place each element once, and eight rows of a chunk in different banks") {
  for (int64_t columns : {8, 16, 32, 40, 64, 96, 192}) {
    SharedLayout tile{{2, 16, columns}, 2, SharedLayout::widestPanelBytes({2, 16, columns}, 2)};
    INFO(columns);
    std::set<int64_t> offsets;
    for (int64_t stack = 0; stack < 2; ++stack)
      for (int64_t column = 0; column < columns; ++column) {
        std::set<int64_t> banks;
        for (int64_t row = 0; row < 16; ++row) {
          int64_t offset = tile.offsetBytes({stack, row, column});
          offsets.insert(offset);
          if (row < 8)
            banks.insert(offset / 16 % 8);
        }
        REQUIRE(banks.size() == 8);
      }
    CHECK(static_cast<int64_t>(offsets.size()) * 2 == tile.sizeBytes());
    CHECK(*offsets.rbegin() + 2 == tile.sizeBytes());
  }
}
