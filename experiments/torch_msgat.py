"""MSGAT as a competent PyTorch user would write it, with PyG and geoopt.

Nodes are projected once, `embedding_bag` takes each instance's mean, maps that cancel are left
out, and nothing is padded. It trains on the very instances, inputs and settings of the library's
default preset, which it gets from the library's SciPy layer.
"""

import copy
import math
from typing import NamedTuple

import numpy as np
import torch
from geoopt.manifolds.stereographic import math as ball
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter, softmax

from experiments.torch_common import DEVICE, dropout, sparse_tensor, tensor


class Batch(NamedTuple):
    """Instances without padding."""

    features: Tensor  # [n, F], sparse or dense
    transposed: Tensor | None  # [F, n] where sparse
    nodes: Tensor  # every instance's nodes, one instance after another
    offsets: Tensor  # [I] where each instance starts
    metapath: Tensor  # [I]
    group: Tensor  # [I] row · M + metapath
    present: Tensor  # [B, M]


def to_torch(arrays: dict, sparse: bool = True) -> Batch:
    """Tensors from what `experiments.bench_msgat.unpadded` gives."""
    features = arrays["features"]
    first = (
        (sparse_tensor(features), sparse_tensor(features.T))
        if sparse
        else (tensor(features.toarray()), None)
    )
    return Batch(*first, *(tensor(arrays[name]) for name in Batch._fields[2:]))


class _SparseProduct(torch.autograd.Function):
    """A sparse product whose gradient uses a stored transpose, as the library's does."""

    @staticmethod
    def forward(ctx: object, matrix: Tensor, transposed: Tensor, weights: Tensor) -> Tensor:
        ctx.transposed = transposed
        return matrix @ weights

    @staticmethod
    def backward(ctx: object, gradient: Tensor) -> tuple:
        return None, None, ctx.transposed @ gradient


class MSGAT(nn.Module):
    """Eq. 1 to 12, with the default preset's dropout."""

    def __init__(self, columns: int, metapaths: int, classes: int, settings: dict) -> None:
        super().__init__()
        self.settings = settings
        width, heads = settings["width"], settings["heads"]
        self.projection = nn.Parameter(nn.init.xavier_uniform_(torch.empty(columns, width)))
        self.bias = nn.Parameter(torch.zeros(1, width))
        self.log_curvature = nn.Parameter(torch.full((metapaths,), math.log(settings["curvature"])))
        self.instance_attention = nn.Linear(width, heads, bias=False)
        self.to_common_space = nn.Linear(heads * width, width, bias=False)
        self.metapath_hidden = nn.Linear(width, width)
        self.metapath_attention = nn.Linear(width, 1, bias=False)
        self.head = nn.Linear(width, classes, bias=False)
        for layer in self.children():
            nn.init.xavier_uniform_(layer.weight)

    def _drop(self, x: Tensor, name: str) -> Tensor:
        return dropout(x, self.settings[name], self.training)

    def forward(self, batch: Batch) -> Tensor:
        """Logits ``[B, C]``."""
        weights = self._drop(self.projection, "feature_dropout")
        if batch.transposed is None:
            table = batch.features @ weights
        else:
            table = _SparseProduct.apply(batch.features, batch.transposed, weights)
        u = F.leaky_relu(F.embedding_bag(batch.nodes, table, batch.offsets, mode="mean"))
        curvature = -self.log_curvature.exp()[:, None]
        k = curvature.index_select(0, batch.metapath)
        bias = ball.expmap0(self.bias, k=curvature).index_select(0, batch.metapath)
        point = ball.project(ball.mobius_add(ball.expmap0(u, k=k), bias, k=k), k=k)
        t = ball.logmap0(point, k=k)

        groups = batch.present.numel()
        alpha = softmax(self.instance_attention(t), batch.group, num_nodes=groups)
        h = scatter((alpha[:, :, None] * t[:, None]).flatten(1), batch.group, dim_size=groups)
        g = self.to_common_space(self._drop(F.leaky_relu(h), "dropout"))
        logits = self.metapath_attention(self.metapath_hidden(g).tanh()).view(batch.present.shape)
        present = batch.present
        if self.training:
            present = present & (
                torch.rand(present.shape, device=DEVICE) >= self.settings["path_dropout"]
            )
        beta = logits.masked_fill(~present, -1e30).softmax(1) * present
        z = (beta[..., None] * g.view(*present.shape, -1)).sum(1)
        return self.head(self._drop(z, "dropout"))


class Trainer:
    """The model with Adam."""

    def __init__(self, example: Batch, classes: int, settings: dict) -> None:
        self.model = MSGAT(example.features.shape[1], example.present.shape[1], classes, settings)
        self.model.to(DEVICE)
        matrices = [p for p in self.model.parameters() if p.ndim > 1]
        others = [p for p in self.model.parameters() if p.ndim == 1]
        groups = [
            {"params": matrices, "weight_decay": settings["weight_decay"]},
            {"params": others},
        ]
        self.optimizer = torch.optim.Adam(groups, lr=settings["learning_rate"], fused=True)
        self.average, self.steps = copy.deepcopy(self.model).eval(), 0

    def step(self, batch: Batch, labels: Tensor) -> Tensor:
        """One update. Returns the loss."""
        self.optimizer.zero_grad()
        loss = F.cross_entropy(self.model(batch), labels)
        loss.backward()
        self.optimizer.step()
        self.steps += 1
        share = max(1 - self.model.settings["averaging"], 1 / self.steps)
        with torch.no_grad():
            torch._foreach_lerp_([*self.average.parameters()], [*self.model.parameters()], share)
        return loss.detach()

    @torch.no_grad()
    def logits(self, batches: list[Batch]) -> Tensor:
        """The averaged weights' outputs."""
        return torch.cat([self.average(batch) for batch in batches])

    def fit(self, draws: list[list], validation: list[Batch], labels: Tensor) -> int:
        """Train with the library's schedule, keep the best weights, and return the epochs run."""
        settings = self.model.settings
        stride = math.ceil(settings["check_every"] / len(draws[0]))
        best_loss, best_epoch, best = math.inf, 0, None
        for epoch in range(1, settings["epochs"] + 1):
            for index in np.random.default_rng(epoch).permutation(len(draws[0])):
                self.step(*draws[epoch % len(draws)][index])
            if epoch % stride == 0:
                loss = F.cross_entropy(self.logits(validation), labels).item()
                if loss < best_loss:
                    best_loss, best_epoch, best = (
                        loss,
                        epoch,
                        copy.deepcopy(self.average.state_dict()),
                    )
                if epoch - best_epoch >= settings["patience"] * stride:
                    break
        self.average.load_state_dict(best)
        return epoch
