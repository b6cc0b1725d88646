// Calls the exported examples/rms_norm.py on a number of tokens, checks the result, and times the host's part.
#include "rms_norm.h"

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

namespace {

constexpr int64_t width = 8192;

void require(bool isFine, const char *problem) {
  if (isFine)
    return;
  std::fprintf(stderr, "%s\n", problem);
  std::exit(1);
}

void require(cudaError_t error) { require(error == cudaSuccess, cudaGetErrorString(error)); }
void require(const tw_status &status) { require(status.code == TW_OK, status.message); }

std::vector<__half> randomHalves(int64_t count) {
  static std::mt19937 generator; // NOLINT(bugprone-random-generator-seed): every run has the same inputs.
  std::normal_distribution<float> normal;
  std::vector<__half> values(count);
  for (__half &value : values)
    value = normal(generator);
  return values;
}

tw_tensor upload(const std::vector<__half> &values, const std::vector<int64_t> &shape) {
  tw_tensor tensor = tw_dense(nullptr, "float16", static_cast<int>(shape.size()), shape.data());
  require(cudaMalloc(&tensor.data, values.size() * sizeof(__half)));
  require(cudaMemcpy(tensor.data, values.data(), values.size() * sizeof(__half), cudaMemcpyHostToDevice));
  return tensor;
}

void check(const std::vector<__half> &x, const std::vector<__half> &weight, const std::vector<__half> &y) {
  for (size_t row = 0; row < x.size(); row += width) {
    float squares = 0;
    for (size_t column = 0; column < width; ++column)
      squares += float(x[row + column]) * float(x[row + column]);
    for (size_t column = 0; column < width; ++column) {
      float wanted = float(x[row + column]) * float(weight[column]) / std::sqrt(squares / width + 1e-6F);
      require(std::abs(float(y[row + column]) - wanted) <= 2e-3F * (1 + std::abs(wanted)), "the result is wrong");
    }
  }
}

} // namespace

int main(int argumentCount, char **arguments) {
  int64_t tokens = argumentCount > 1 ? std::stoll(arguments[1]) : 100;
  std::vector<__half> x = randomHalves(tokens * width), weight = randomHalves(width), y(x.size());
  tw_tensor xOnGpu = upload(x, {tokens, width}), weightOnGpu = upload(weight, {width});

  tw_output yOnGpu;
  require(rms_norm_outputs(&xOnGpu, &weightOnGpu, &yOnGpu));
  require(cudaMalloc(&yOnGpu.tensor.data, yOnGpu.bytes));
  cudaStream_t stream = nullptr;
  require(cudaStreamCreate(&stream));
  require(rms_norm_launch(&xOnGpu, &weightOnGpu, &yOnGpu.tensor, stream));
  require(cudaMemcpy(y.data(), yOnGpu.tensor.data, yOnGpu.bytes, cudaMemcpyDeviceToHost));
  check(x, weight, y);

  constexpr int calls = 200;
  auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call)
    require(rms_norm_launch(&xOnGpu, &weightOnGpu, &yOnGpu.tensor, stream));
  std::chrono::duration<double, std::micro> spent = std::chrono::steady_clock::now() - start;
  require(cudaStreamSynchronize(stream));
  std::printf("The result is right, and a call takes the host %.1f µs\n", spent.count() / calls);
}
