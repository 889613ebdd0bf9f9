"""What both PyTorch peers need."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional as F

# A GPU where there is one, as in JAX. `torch.set_default_device` would slow every operation.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def tensor(array: np.ndarray) -> Tensor:
    """An array on the device."""
    return torch.as_tensor(array, device=DEVICE)


def sparse_tensor(matrix: sp.sparray) -> Tensor:
    """A SciPy matrix as compressed rows."""
    rows = sp.csr_array(matrix)
    return torch.sparse_csr_tensor(rows.indptr, rows.indices, rows.data, rows.shape, device=DEVICE)


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """On a CPU, comparing uniform numbers is faster than the stock Bernoulli draw."""
    if x.is_cuda or not (training and rate):
        return F.dropout(x, rate, training)
    return x * torch.rand_like(x).ge_(rate).div_(1 - rate)
