"""What NVIDIA's libraries, through PyTorch, do in the place of a case. Each function takes the first call's tensors."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as functional
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

FP8_GROUP = 128
LARGEST_FP8 = 448.0


@dataclasses.dataclass
class Rival:
    run: Callable[[], Any]
    expected: list[Tensor] | None = None  # Without them, upstream's results are the reference.


def gemm(a: Tensor, b: Tensor) -> Rival:
    return Rival(lambda: a @ b, [a @ b])


def gemm_nt(a: Tensor, b: Tensor) -> Rival:
    return gemm(a, b.T)


def _scaled(a: Tensor, b: Tensor, dtype: torch.dtype) -> Callable[[], Tensor]:
    """Fast accumulation leaves the sums in the tensor cores, as the kernels do."""
    one = torch.ones((), device=a.device)
    return lambda: torch._scaled_mm(a, b.T, one, one, out_dtype=dtype, use_fast_accum=True)


def gemm_fp8(a: Tensor, b: Tensor) -> Rival:
    return Rival(_scaled(a, b, a.dtype))


def gemm_fp8_to_bf16(a: Tensor, b: Tensor) -> Rival:
    return Rival(_scaled(a, b, torch.bfloat16), [a.half() @ b.half().T])


def _attend(q: Tensor, k: Tensor, v: Tensor, is_causal: bool) -> Tensor:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal, enable_gqa=q.shape != k.shape)


def attention(q: Tensor, k: Tensor, v: Tensor, is_causal: bool = False) -> Rival:
    return Rival(lambda: _attend(q, k, v, is_causal), [_attend(q, k, v, is_causal)])


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Rival:
    return attention(q, k, v, is_causal=True)


def _backward(like: Tensor, key_heads: int, is_causal: bool) -> Rival:
    inputs = [like.new_empty(4, heads, 4096, 128).normal_().requires_grad_() for heads in (32, key_heads, key_heads)]
    output = _attend(inputs[0], inputs[1], inputs[2], is_causal)
    gradient = torch.randn_like(output)
    return Rival(lambda: torch.autograd.grad(output, inputs, gradient, retain_graph=True))


def attention_backward(output: Tensor, *_: Tensor) -> Rival:
    return _backward(output, 32, is_causal=False)


def grouped_backward(output: Tensor, *_: Tensor) -> Rival:
    return _backward(output, 8, is_causal=True)


def own_backward(
    q: Tensor, k: Tensor, v: Tensor, gradient: Tensor, log_sum: Tensor, delta: Tensor, dq: Tensor, *_: Tensor
) -> Rival:
    """Also gives the kernel what a forward pass would have left it."""
    inputs = [each.clone().requires_grad_() for each in (q, k, v)]
    output = _attend(inputs[0], inputs[1], inputs[2], is_causal=False)
    for batch in range(len(q)):
        scores = q[batch].float() @ k[batch].float().mT / math.sqrt(q.shape[-1])
        log_sum[batch] = scores.logsumexp(-1) * math.log2(math.e)
    delta.copy_((output.detach().float() * gradient).sum(-1))
    dq.zero_()

    def run() -> Any:
        return torch.autograd.grad(output, inputs, gradient, retain_graph=True)

    return Rival(run, list(run()))


def _copy_of(x: Tensor, moved_bytes: int, expected: list[Tensor] | None = None) -> Rival:
    """A copy that reads and writes as many bytes in all."""
    source = x.view(-1).view(torch.uint8)[: moved_bytes // 2 // 16 * 16]
    dest = torch.empty_like(source)
    return Rival(lambda: dest.copy_(source), expected)


def copy(x: Tensor) -> Rival:
    return _copy_of(x, 2 * x.nbytes)


def rms_norm(x: Tensor, weight: Tensor) -> Rival:
    return _copy_of(x, 2 * x.nbytes, [functional.rms_norm(x.float(), weight.shape, weight.float(), 1e-6)])


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Rival:
    return _copy_of(x, 2 * x.nbytes, [functional.layer_norm(x.float(), weight.shape, weight.float(), bias.float())])


def softmax(x: Tensor) -> Rival:
    return _copy_of(x, 2 * x.nbytes, [x.float().softmax(1)])


def fp8_cast(x: Tensor) -> Rival:
    groups = functional.pad(x.float(), (0, -x.shape[1] % FP8_GROUP)).unflatten(1, (-1, FP8_GROUP))
    scales = groups.abs().amax(2).clamp(min=1e-4) / LARGEST_FP8
    scaled = (groups / scales[..., None]).flatten(1)[:, : x.shape[1]]
    return _copy_of(x, x.nbytes + x.numel() + scales.nbytes, [scaled, scales])
