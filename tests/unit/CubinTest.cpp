#include "cuda/Cubin.h"
#include "tests/unit/ScaleKernel.h"

#include <random>
#include <set>

using namespace tw;
using namespace tw::cuda;
using namespace tw::test;

namespace {

bool lacksNvrtc() { return !llvm::expectedToOptional(nvrtcVersion()); }

constexpr uint64_t instructionBytes = 16;

std::set<size_t> sitesOf(const LineTable &table, llvm::StringRef kernel) {
  std::set<size_t> sites;
  for (uint64_t offset = 0; offset < 65536; offset += instructionBytes)
    if (std::optional<size_t> site = table.siteAt(kernel, offset))
      sites.insert(*site);
  return sites;
}

} // namespace

TEST_SUITE("nvrtc" * doctest::skip(lacksNvrtc())) {
  TEST_CASE("each kernel of a binary has its own resources and sites") {
    Binary binary = valueOf(compile(scaleSource(), "sm_90a"));
    std::map<std::string, Resources> resources = readResources(binary);
    REQUIRE(resources.size() == 2);
    CHECK(resources["scale"].registers > 0);
    CHECK(resources["scale"].stackBytes == 0);
    CHECK(resources["spill"].registers == 32);
    CHECK(resources["spill"].spillBytes > 0);

    LineTable table = valueOf(LineTable::read(binary.cubin));
    CHECK(sitesOf(table, "scale") == std::set<size_t>{0, 1, 2, 3, 4, 5});
    CHECK(sitesOf(table, "spill") == std::set<size_t>{6, 7, 8});
    CHECK(llvm::StringRef(valueOf(disassemble(binary))).contains("UTMALDG"));
  }

  TEST_CASE("inlined calls count for their site on every target") {
    Source source{.numberedText = "__device__ __forceinline__ float inner(float x) { return __sinf(x); }\n"
                                  "__device__ __forceinline__ void outer(float *p) { *p = inner(*p); }\n"
                                  "#line 1 \"" +
                                  siteFile.str() + "\"\nextern \"C\" __global__ void k(float *p) {\nouter(p);\n}\n"};
    for (const char *target : {"sm_80", "sm_89", "sm_100a", "sm_120"}) {
      CAPTURE(target);
      CHECK(sitesOf(valueOf(LineTable::read(valueOf(compile(source, target)).cubin)), "k").contains(1));
    }
  }

  TEST_CASE("an ignored setmaxnreg is a warning, and bad CUDA an error with the log") {
    Source ignored{.numberedText =
                       R"(extern "C" __global__ void k() { asm volatile("setmaxnreg.dec.sync.aligned.u32 40;"); })"};
    std::vector<std::string> warnings = readResources(valueOf(compile(ignored, "sm_90a")))["k"].warnings;
    REQUIRE(warnings.size() == 1);
    CHECK(llvm::StringRef(warnings.front()).starts_with("'setmaxnreg' ignored"));
    CHECK(llvm::StringRef(errorOf(compile({.numberedText = "int x = nothing;"}, "sm_80"))).contains("\"nothing\""));
  }
}

TEST_CASE("a warning that names a function goes only to that one") {
  std::map<std::string, Resources> resources = readResources(
      {.log = "ptxas info    : (C7510) Potential Performance Loss: wgmma.mma_async instructions are serialized due to "
              "ill formed pipeline stage in the function 'b'\n"
              "ptxas info    : Compiling entry function 'a' for 'sm_90a'\n"
              "ptxas info    : Compiling entry function 'b' for 'sm_90a'\n"});
  CHECK(resources["a"].warnings.empty());
  CHECK(resources["b"].warnings.size() == 1);
}

TEST_CASE("a damaged cubin is read or refused, but never followed out of bounds") {
  std::string cubin = readData("scale.cubin");
  CHECK(errorOf(LineTable::read("")) == "the cubin is not a 64-bit ELF file");
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the test must repeat.
  int readable = 0;
  for (int round = 0; round < 500; ++round) {
    std::string damaged = cubin;
    for (int flip = 0; flip < 100; ++flip)
      damaged[random() % damaged.size()] = static_cast<char>(random());
    readable += errorOf(LineTable::read(damaged)) == "no error" ? 1 : 0;
  }
  CHECK(readable > 0);
}
