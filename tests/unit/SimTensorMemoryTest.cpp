// The tcgen05 instructions, with descriptors and addresses written out from the PTX manual's tables.
#include "SimHarness.h"

#include "analysis/sim/Numbers.h"

using namespace tw;
using namespace tw::sim;
using namespace tw::sim::test;
using doctest::Contains;

namespace {

int elementAt(int row, int column) { return (row * 7 + column * 3 + row * column % 5) % 9 - 4; }

int productAt(int row, int column) {
  int sum = 0;
  for (int k = 0; k < 16; ++k)
    sum += elementAt(row, k) * elementAt(column, k);
  return sum;
}

const std::string before = "blackwell.fence\n";
const std::string after = "blackwell.fence {after}\n";
const std::string waitLoads = "blackwell.wait\n";
const std::string waitStores = "blackwell.wait {stores}\n";
const std::string handOver = before + barrier(128) + after;
const std::string commit = "blackwell.mma_commit %c4104 : (i32) -> ()\n";
const std::string freeAll =
    barrier(128) + "scf.if %leads { blackwell.dealloc %tmem {columns = 32 : i32} : (i32) -> () }\n";
const std::string storeResults = R"(
  %at = arith.muli %tid, %c32 : i32  %next = arith.addi %at, %c16 : i32
  thread.store_vector %acc[%c0] x 4 into %out [%at] : !thread.array<8, f32>, i32
  thread.store_vector %acc[%c4] x 4 into %out [%next] : !thread.array<8, f32>, i32
)";

/// Brings 128 rows of 16 float16 under the swizzle of 32 bytes, as `%tile`, and allocates `%tmem`. `%own` is the
/// warp's lanes of it.
const std::string start = initMbarrier(4096, 1) + initMbarrier(4104, 1) + fence + R"(
  %leads = arith.cmpi eq, %warp, %c0 : i32
  scf.if %leads { blackwell.alloc %c4112 {columns = 32 : i32} : (i32) -> () }
)" + barrier(128) + inFirst(arrive(4096, 4096) + tmaLoad("%c0, %c4096, %c0, %c0")) +
                          await(4096, 0) + "%fields = arith.constant " +
                          std::to_string(static_cast<int64_t>(0xc000'4010'0001'0000)) + R"( : i64
  %base = thread.shared_base  %start = arith.shrui %base, %c4 : i32  %wide = arith.extui %start : i32 to i64
  %tile = arith.ori %wide, %fields : i64
  %tmem = thread.load shared [%c4112] : i32 -> i32
  %lanes = arith.muli %warp, %c2097152 : i32  %own = arith.addi %tmem, %lanes : i32
  %false = arith.constant false
  %acc = thread.array "acc" : !thread.array<8, f32>
)";

/// float16 into float32, with N = 8.
std::string mma(uint32_t rows = 128, uint32_t extraBits = 0, const std::string &a = "%tile") {
  return "blackwell.mma %tmem, " + a + ", %tile, %c" + std::to_string(rows >> 4 << 24 | 1 << 17 | 1 << 4 | extraBits) +
         ", %false {kind = \"f16\"} : (i32, i64, i64, i32, i1) -> ()\n";
}

std::string move(const std::string &op, const std::string &shape = "32x32b", int count = 8,
                 const std::string &address = "%own") {
  return "blackwell." + op + " %acc, %c0, " + address + " {shape = \"" + shape +
         "\", count = " + std::to_string(count) + " : i32} : (!thread.array<8, f32>, i32, i32) -> ()\n";
}

const std::string multiply = inFirst(mma() + commit) + await(4104, 0);

Kernel tileKernel() {
  Kernel kernel{.threads = 128, .sharedBytes = 4128, .outBytes = 4096, .target = "sm_100a"};
  std::vector<uint16_t> tile(size_t{128} * 16);
  for (int index = 0; index < std::ssize(tile); ++index)
    tile[index] = roundFloat(elementAt(index / 16, index % 16), DType::Float16);
  kernel.setInput(tile);
  kernel.maps = {matrixMap(0, DType::Float16, 128, 16, 128, 16, 32)};
  return kernel;
}

} // namespace

TEST_CASE("a tcgen05 mma puts row i in lane i, where each shape of load finds it") {
  Kernel kernel = tileKernel();
  auto run = [&](const std::string &product, const std::string &load) {
    return kernel.run(start + inFirst(product + commit) + await(4104, 0) + after + load + waitLoads + storeResults +
                      freeAll);
  };
  REQUIRE(run(mma(), move("ld")) == "");
  for (int index = 0; index < 128 * 8; ++index)
    REQUIRE(kernel.output<float>(index) == productAt(index / 8, index % 8));
  REQUIRE(run(mma(128, 1 << 13), move("ld")) == "");
  CHECK(kernel.output<float>(8 * 77 + 5) == -productAt(77, 5));

  // With 64 rows each warp has 16, and thread 5 of warp 2 holds parts of rows 33 and 41.
  CHECK(run(mma(64), move("ld", "16x256b", 1)) == Contains("uninitialized-read"));
  for (auto [number, row, column] : {std::tuple(0, 33, 2), {1, 33, 3}, {2, 41, 2}, {3, 41, 3}})
    CHECK(kernel.output<float>(8 * 69 + number) == productAt(row, column));
  CHECK(run(mma(64), move("ld", "16x128b", 2)) == Contains("uninitialized-read"));
  for (auto [number, row, column] : {std::tuple(0, 33, 1), {1, 41, 1}, {2, 33, 5}, {3, 41, 5}})
    CHECK(kernel.output<float>(8 * 69 + number) == productAt(row, column));
}

TEST_CASE("tcgen05 instructions need their waits and fences") {
  auto run = [](const std::string &body) { return tileKernel().run(start + body + freeAll); };
  std::string loaded = multiply + after + move("ld");
  std::string again = inFirst(mma() + commit) + await(4104, 1);
  CHECK(run(inFirst(mma()) + handOver + move("ld")) == Contains("a tcgen05.mma that may be in flight"));
  CHECK(run(multiply + move("ld")) == Contains("no `tcgen05.fence::after_thread_sync` follows"));
  CHECK(run(loaded + waitLoads + handOver + again) == "");
  CHECK(run(loaded + handOver + again) == Contains("a tcgen05.ld that may be in flight"));
  CHECK(run(loaded + waitLoads + barrier(128) + after + again) == Contains("no `tcgen05.fence::before_thread_sync`"));
  CHECK(run(loaded + waitLoads + before + barrier(128) + again) == Contains("no `tcgen05.fence::after_thread_sync`"));
  CHECK(run(loaded + waitLoads + move("st") + waitStores + move("ld") + waitLoads) == "");
  CHECK(run(loaded + waitLoads + move("st") + move("ld")) == Contains("a tcgen05.st that may be in flight"));
  CHECK(run(inFirst(mma())) == Contains("A tcgen05.dealloc from warp 0 of block 0 writes it"));
  // The lane that commits is not the one that issued.
  CHECK(run(inFirst(mma()) + "%second = arith.cmpi eq, %tid, %c1 : i32 scf.if %second {" + commit + "}" +
            await(4104, 0) + after + move("ld")) == Contains("a tcgen05.mma that may be in flight"));
  CHECK(run(inFirst(mma() + commit + "thread.store %c1 into shared [%c0] : i32, i32\n") + await(4104, 0)) ==
        Contains("a tcgen05.mma that may be in flight"));
}

TEST_CASE("tensor memory is used only where it is allocated and owned") {
  auto run = [](const std::string &body) { return tileKernel().run(start + body); };
  CHECK(run(move("ld", "32x32b", 8, "%tmem")) ==
        Contains("tmem-lanes: this tcgen05.ld takes lanes 0-31 of tensor memory, but warp 1 owns lanes 32-63"));
  CHECK(run(move("st", "32x32b", 8, "%lanes")) == Contains("columns 0-7, which block 0 has not allocated"));
  CHECK(run("") == Contains("ends without freeing this tensor memory"));
  CHECK(run("scf.if %leads { blackwell.dealloc %tmem {columns = 64 : i32} : (i32) -> () }") ==
        Contains("not what the block allocated"));
  CHECK(run("scf.if %leads { blackwell.dealloc %tmem {columns = 32 : i32, pair} : (i32) -> () }") ==
        Contains("differs in `.cta_group`"));
  Kernel hopper = tileKernel();
  hopper.target = "sm_90a";
  CHECK(hopper.run(start) == Contains("needs sm_100a"));
}

TEST_CASE("a tcgen05 mma refuses descriptors that the manual does not allow") {
  auto run = [](const std::string &body) { return tileKernel().run(start + inFirst(body)); };
  CHECK(run(mma(96)) == Contains("has no form with M = 96 and N = 8 for one block"));
  CHECK(run(mma(128, 1 << 6)) == Contains("stray bits in its instruction descriptor"));
  CHECK(run(mma(128, 1 << 7)) == Contains("cannot multiply bfloat16 by float16"));
  CHECK(run(mma(128, 0, "%wide")) == Contains("lacks the fixed 0b001"));
}
