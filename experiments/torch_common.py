"""What both PyTorch peers need."""

import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional as F


def on_best_device() -> None:
    """Use a GPU where there is one, as JAX does."""
    if torch.cuda.is_available():
        torch.set_default_device("cuda")


def sparse_tensor(matrix: sp.sparray) -> Tensor:
    """A SciPy matrix as compressed rows."""
    rows = sp.csr_array(matrix)
    return torch.sparse_csr_tensor(rows.indptr, rows.indices, rows.data, rows.shape)


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """On a CPU, comparing uniform numbers is faster than the stock Bernoulli draw."""
    if x.is_cuda or not (training and rate):
        return F.dropout(x, rate, training)
    return x * torch.rand_like(x).ge_(rate).div_(1 - rate)
