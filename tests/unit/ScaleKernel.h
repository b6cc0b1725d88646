// The hand-written kernels of data/scale.cu as the compiler would deliver them, for tests below the compiler.
#pragma once

#include "cuda/Nvrtc.h"
#include "launch/LaunchPlan.h"

#include "llvm/Support/MemoryBuffer.h"

#include <doctest/doctest.h>

namespace tw::test {

template <class T>
T valueOf(llvm::Expected<T> result) {
  if (!result)
    FAIL(llvm::toString(result.takeError()));
  return std::move(*result);
}

template <class T>
std::string errorOf(llvm::Expected<T> result) {
  return result ? "no error" : llvm::toString(result.takeError());
}

inline std::string readData(const std::string &name) {
  return valueOf(llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(TILEWRIGHT_TEST_DATA "/" + name)))
      ->getBuffer()
      .str();
}

/// Site `n` is line `10 * n` of scale.py. Site 5 is inside a macro that line 45 calls.
inline cuda::Source scaleSource() {
  cuda::Source source{.numberedText = readData("scale.cu")};
  const char *roles[] = {"", "producer", "consumer", "consumer", "consumer", "consumer", "", "", ""};
  for (const char *role : roles) {
    int line = 10 * (static_cast<int>(source.sites.size()) + 1);
    source.sites.push_back({{{"scale.py", {line, 1}, {line, 9}}, {}}, role});
  }
  source.sites[4].origin.calls.push_back({"scale.py", {45, 1}, {45, 9}});
  return source;
}

/// B = scale(A, factor, rounds), where A and B are (rows, 64).
inline launch::LaunchPlan scalePlan() {
  using launch::Expr;
  using Kind = launch::Parameter::Kind;
  Expr rows = Expr::parameter(4);
  Expr width = Expr::constant(64);
  Expr one = Expr::constant(1);
  Expr blocks = Expr::binary(Expr::Kind::FloorDiv, Expr::binary(Expr::Kind::Add, rows, Expr::constant(63)), width);
  launch::Signature signature{"scale",
                              {{"A", Kind::Input, DType::Float32, {rows, width}, {width, one}},
                               {"B", Kind::Output, DType::Float32, {rows, width}, {width, one}, true},
                               {"factor", Kind::Scalar, DType::Float32},
                               {"rounds", Kind::Scalar, DType::Int32},
                               {"rows", Kind::Symbol, DType::Int32}},
                              {1}};
  launch::TensorMap map{0, DType::Float32, {width, rows}, {Expr::constant(256)}, {64, 64}, 0};
  launch::Launch launch{"scale", {blocks, one, one}, 160, 16392, {1, 2, 3, 4}, {map}};
  return {"sm_90a", signature, {{{}, {launch}}}};
}

} // namespace tw::test
