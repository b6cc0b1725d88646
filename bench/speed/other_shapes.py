"""Upstream's examples at shapes that its suite lacks.

They are held out: no choice of the compiler's is made by looking at one, unless it is then listed in `TUNED_ON`.
"""

_PLAIN = "block_M=128, block_N=128, block_K=32"
_GROUPED = """
sizes = (700, 33, 1290, 250, 515)
a, b, *starts = construct_inputs(sizes, 1024, 1536, False, 64, "cuda", torch.float16)
timed(lambda: grouped_gemm(a, b, *starts, sizes, 64, 128, 64, False, 2, 256))
"""

# An example, its values in words, and the statement. A case is named by its place here, from 1.
CASES = [
    ("gemm/example_gemm.py", "3000x5000x2040", f"timed(matmul.compile(M=3000, N=5000, K=2040, {_PLAIN}))"),
    ("gemm/example_gemm.py", "200x8192x4096", f"timed(matmul.compile(M=200, N=8192, K=4096, {_PLAIN}))"),
    ("gemm/example_gemm.py", "8192x8192x160", f"timed(matmul.compile(M=8192, N=8192, K=160, {_PLAIN}))"),
    ("gemm/example_gemm_persistent.py", "6000x3072x3072", "run_regression_perf(6000, 3072, 3072)"),
    ("dynamic_shape/example_dynamic.py", "2500x3000x1000", "run_regression_perf(2500, 3000, 1000)"),
    (
        "gemm_fp8/example_tilelang_gemm_fp8.py",
        "5000x3072x1600",
        "timed(matmul.compile(M=5000, N=3072, K=1600, block_M=64, block_N=256, block_K=64, dtype=T.float8_e4m3fn))",
    ),
    ("dequantize_gemm/example_dequant_gemm_fp4_hopper.py", "384x7168x2048", "run_regression_perf(384, 7168, 2048)"),
    ("convolution/example_convolution_autotune.py", "N32 C256 28x28", "run_regression_perf(32, 256, 28, 28, 256)"),
    (
        "flash_attention/example_gqa_fwd_bshd.py",
        "B2 H24 S3000 D64, causal",
        "run_regression_perf(2, 24, 3000, 64, True, 4)",
    ),
    (
        "flash_attention/example_mha_fwd_varlen.py",
        "B6 H12 S1500 D128, causal",
        "run_regression_perf(6, 12, 1500, 128, True)",
    ),
    (
        "attention_sink/example_mha_sink_fwd_bhsd.py",
        "B2 H16 S2048, window 512",
        "run_regression_perf(2, 16, 2048, 2048, 128, 512)",
    ),
    ("flash_decoding/example_gqa_decode.py", "B16 H64 S4096", "run_regression_perf(16, 64, 8, 4096, 128)"),
    ("cast/example_per_token_cast_to_fp8.py", "5000x7168", "run_regression_perf(5000, 7168, 8)"),
    ("deepseek_mhc/example_mhc_post.py", "1000x7168", "run_regression_perf(1000, 7168)"),
    ("norm/rms_norm.py", "10000x3072", "timed(rms_norm.compile(M=10000, N=3072, blk_m=1))"),
    (
        "elementwise/example_elementwise_add.py",
        "5001x3004",
        "x = normal(5001, 3004)\n"
        "timed(lambda: elementwise_add(x, x, block_M=32, block_N=128, threads=128, "
        "in_dtype='float16', out_dtype='float16'))",
    ),
    (
        "convolution/example_convolution.py",
        "N16 C96 37x37 F192, stride 2",
        "run_regression_perf('--n 16 --c 96 --h 37 --w 37 --f 192 --s 2'.split())",
    ),
    ("convolution/example_convolution_autotune.py", "N8 C512 14x14", "run_regression_perf(8, 512, 14, 14, 512)"),
    ("dynamic_shape/example_dynamic.py", "333x2112x7168", "run_regression_perf(333, 2112, 7168)"),
    ("grouped_gemm/example_grouped_gemm_fwd.py", "5 groups of 33 to 1290 rows", _GROUPED),
    (
        "flash_attention/example_mha_fwd_bshd.py",
        "B1 H5 S1100 D128, causal",
        "run_regression_perf(1, 5, 1100, 128, True)",
    ),
    ("flash_decoding/example_mha_inference.py", "B2 H6 S128/4096 D64", "run_regression_perf(2, 6, 128, 4096, 64)"),
    (
        "blocksparse_attention/example_tilelang_sparse_gqa_decode_varlen_mask.py",
        "B3 H48 S3000",
        "run_regression_perf(3, 48, 8, 3000, sparse_ratio=0.5, block_size=64)",
    ),
    ("topk/example_topk.py", "4000x128, 6 of each row", "run_regression_perf(['--M', '4000'])"),
    (
        "hadamard_transform/example_hadamard.py",
        "1500x4096 float32",
        "x = normal(1500, 4096, dtype='float32')\ntimed(lambda: hadamard(x, 4096, T.float32))",
    ),
    ("norm/layernorm.py", "3000x5120, forward", "timed(_layernorm_fwd(3000, 5120))"),
]
TUNED_ON = (8, 14)
