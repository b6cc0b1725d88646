// B = A * factor over 64x64 float tiles, repeated so that there is something to sample. One warp loads by TMA.
// The `#line` directives number the statements as the printer does.
struct alignas(64) TensorMap {
  unsigned long long words[16];
};

__device__ __forceinline__ bool tryWait(unsigned barrier) {
  unsigned isDone;
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
               : "=r"(isDone) : "r"(barrier) : "memory");
  return isDone;
}

__device__ __forceinline__ void wait(unsigned barrier) {
  while (!tryWait(barrier)) {
  }
}

__device__ __forceinline__ float churn(float value, int rounds) {
  for (int round = 0; round < rounds; ++round)
    asm volatile("fma.rn.f32 %0, %0, 0f3F800000, 0f00000000;" : "+f"(value));
  return value;
}

extern __shared__ __align__(1024) float tile[];

#line 1 "/tilewright/sites"
extern "C" __global__ void __launch_bounds__(160) scale(float *B, float factor, int rounds, int rows, const __grid_constant__ TensorMap map) {
#line 1 "/tilewright/sites"
  unsigned base = __cvta_generic_to_shared(tile), barrier = base + 16384;
#line 1 "/tilewright/sites"
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
#line 1 "/tilewright/sites"
  __syncthreads();
#line 1 "/tilewright/sites"
  if (threadIdx.x == 128) {
#line 2 "/tilewright/sites"
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(rounds < 0 ? 16400 : 16384) : "memory");
#line 2 "/tilewright/sites"
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, %2}], [%3];" ::"r"(base), "l"(&map), "r"(blockIdx.x * 64), "r"(barrier) : "memory");
#line 1 "/tilewright/sites"
  } else if (threadIdx.x < 128) {
#line 3 "/tilewright/sites"
    wait(barrier);
#line 4 "/tilewright/sites"
    for (int index = threadIdx.x; index < 4096 && blockIdx.x * 64 + index / 64 < rows; index += 128) {
#line 5 "/tilewright/sites"
      float value = churn(tile[index], rounds);
#line 6 "/tilewright/sites"
      B[blockIdx.x * 4096ull + index + (rounds == 7 ? 1ull << 44 : 0)] = value * factor;
#line 4 "/tilewright/sites"
    }
#line 1 "/tilewright/sites"
  }
#line 1 "/tilewright/sites"
  __syncthreads();
#line 1 "/tilewright/sites"
}

#line 7 "/tilewright/sites"
extern "C" __global__ void __launch_bounds__(1024, 2) spill(float *data, int count) {
#line 8 "/tilewright/sites"
  float sums[64] = {};
#line 8 "/tilewright/sites"
  for (int step = 0; step < count; ++step) _Pragma("unroll") for (int i = 0; i < 64; ++i) sums[i] = sums[i] / data[step * 64 + i] + 1;
#line 9 "/tilewright/sites"
  _Pragma("unroll") for (int i = 0; i < 64; ++i) data[threadIdx.x * 64 + i] = sums[i];
#line 7 "/tilewright/sites"
}
