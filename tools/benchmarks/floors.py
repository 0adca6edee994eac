"""The rates of this machine's matrix products, from which the floors follow."""

from functools import partial

import torch

from benchmarks.timing import seconds

_ROWS, _INPUTS, _OUTPUTS = 1024, 768, 3072  # as in mBERT's feed-forward layers
_TRIES = 12


def has_bfloat16() -> bool:
    """Having the instructions does not prove that they are faster."""
    return matmul_rate(torch.bfloat16, tries=2) > matmul_rate(torch.float32, tries=2)


def matmul_rate(dtype: torch.dtype, tries: int = _TRIES) -> float:
    """FLOP/s at best, of torch's default library and of oneDNN on weights that it has laid out."""
    x, weights = (
        torch.randn(_ROWS, _INPUTS, dtype=dtype),
        torch.randn(_OUTPUTS, _INPUTS, dtype=dtype),
    )
    products = [partial(torch.mm, x, weights.T, out=x.new_empty(_ROWS, _OUTPUTS))]
    onednn = torch.ops.mkldnn
    if torch.backends.mkldnn.is_available() and (  # type: ignore[no-untyped-call]
        dtype == torch.float32 or onednn._is_mkldnn_bf16_supported()
    ):
        laid_out = onednn._reorder_linear_weight(weights, _ROWS)
        products.append(partial(onednn._linear_pointwise, x, laid_out, None, "none", [], ""))
    best = min(seconds(product) for product in products for _ in range(tries))
    return 2 * _ROWS * _INPUTS * _OUTPUTS / best
