"""SeHGNN (Yang et al., AAAI 2023) at its published settings, in PyTorch.

``python -m experiments.torch_sehgnn NAME OUT`` trains on the split that the library uses, saves
the weights and prints the scores. Unlike the authors' script, it propagates in one pass with
shared products, and evaluates only the validation rows while it trains.
"""

import copy
import json
import math
import sys
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn import functional as F

import hypergraphs_jax as hg
from experiments.measure import data_path
from experiments.torch_common import DEVICE, dropout, sparse_tensor, tensor
from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION
from hypergraphs_jax.graph.matrices import dense, mean_rows, one_hot
from hypergraphs_jax.graph.metapaths import choose_metapaths
from hypergraphs_jax.graph.typed import Step
from hypergraphs_jax.tasks.metrics import f1_scores
from hypergraphs_jax.tasks.splits import complete_split

WIDTH, DROPOUT, LABEL_HOPS, EPOCHS, PATIENCE = 512, 0.5, 4, 200, 50


class Published(NamedTuple):
    """The settings that the paper tunes for each data set."""

    hops: int
    task_layers: int
    input_dropout: float
    residual: bool = False
    dropped: str = ""


PUBLISHED = {
    "hgb-dblp": Published(2, 3, 0.5, residual=True),
    "hgb-acm": Published(4, 1, 0.5, dropped="term"),
    "hgb-imdb": Published(4, 4, 0.0),
}


def published_graph(graph: hg.Graph, dropped: str) -> hg.Graph:
    """Without the dropped type, and with both directions of a relation within a type merged."""
    relations = {}
    for name, r in graph.relations.items():
        if dropped not in (r.source, r.target):
            loops = r.source == r.target and r.adjacency.T + sp.eye_array(r.adjacency.shape[0])
            matrix = r.adjacency if loops is False else (r.adjacency + loops).sign()
            relations[name] = hg.Relation(r.source, r.target, sp.csr_array(matrix, dtype="f"))
    return hg.Graph({t: nodes for t, nodes in graph.nodes.items() if t != dropped}, relations)


def channels(graph: hg.Graph, task: hg.Classes, split: np.ndarray, hops: int) -> list[Tensor]:
    """Features along every metapath, then training labels along closed ones less the diagonal."""
    target, train = task.node_type, np.flatnonzero(split == TRAIN)

    @cache
    def mean(step: Step) -> Tensor:
        return sparse_tensor(mean_rows(graph.adjacency(step)))

    def start(node_type: str, of_labels: bool) -> Tensor:
        nodes = graph.nodes[node_type]
        if of_labels:
            return tensor(one_hot(train, len(nodes)).T.toarray())
        return (
            torch.eye(len(nodes), device=DEVICE)
            if nodes.features is None
            else tensor(dense(nodes.features))
        )

    @cache
    def to_target(steps: tuple[Step, ...], end: str, of_labels: bool) -> Tensor:
        return propagate(steps, end, of_labels)

    def propagate(steps: tuple[Step, ...], end: str, of_labels: bool) -> Tensor:
        if not steps:
            return start(end, of_labels)
        rest = to_target if steps[0].target == target else propagate
        return mean(steps[0]) @ rest(steps[1:], end, of_labels)

    paths = choose_metapaths(graph, target, hops=max(hops, LABEL_HOPS), budget=10_000)
    found = [to_target(path.steps, path.end, False) for path in paths if len(path.steps) <= hops]
    for path in paths[1:]:
        if path.end == target and len(path.steps) <= LABEL_HOPS:
            reach = to_target(path.steps, target, True).clone()
            reach[train, np.arange(len(train))] = 0
            found.append(reach @ tensor(task.labels[train].toarray()))
    return found


class Dropout(nn.Dropout):
    """The faster dropout for the device."""

    def forward(self, x: Tensor) -> Tensor:
        """Drop and rescale while training."""
        return dropout(x, self.p, self.training)


class PerChannel(nn.Module):
    """A linear layer for each channel of ``[B, M, d]``."""

    def __init__(self, count: int) -> None:
        super().__init__()
        limit = math.sqrt(6 / WIDTH)
        self.weight = nn.Parameter(torch.empty(count, WIDTH, WIDTH).uniform_(-limit, limit))
        self.bias = nn.Parameter(torch.zeros(count, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        """Apply each channel's layer."""
        return torch.einsum("bmi,mio->bmo", x, self.weight) + self.bias


class SeHGNN(nn.Module):
    """Embed each channel, project it, attend across channels, concatenate and classify."""

    def __init__(self, widths: list[int], classes: int, settings: Published) -> None:
        super().__init__()
        count = len(widths)
        self.embeddings = nn.ParameterList(
            torch.empty(w, WIDTH).uniform_(-0.5, 0.5) for w in widths
        )
        self.projection = nn.Sequential(Dropout(settings.input_dropout))
        for _ in range(2):
            norm = nn.LayerNorm([count, WIDTH])
            self.projection.extend([PerChannel(count), norm, nn.PReLU(), Dropout(DROPOUT)])
        self.query, self.key = nn.Linear(WIDTH, WIDTH // 4), nn.Linear(WIDTH, WIDTH // 4)
        self.value, self.gate = nn.Linear(WIDTH, WIDTH), nn.Parameter(torch.zeros(1))
        self.fuse = nn.Linear(count * WIDTH, WIDTH)
        self.residual = nn.Linear(WIDTH, WIDTH) if settings.residual else None
        self.head = nn.Sequential()
        for out in [WIDTH] * (settings.task_layers - 1) + [classes]:
            norm = nn.BatchNorm1d(out, affine=False, track_running_stats=out == WIDTH)
            self.head.extend([nn.PReLU(), Dropout(DROPOUT), nn.Linear(WIDTH, out), norm])
        if settings.task_layers >= 4:  # logits that meet a fixed threshold are not normalised
            del self.head[-1]
        for layer in [self.fuse, *self.head]:
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight, math.sqrt(2))

    def forward(self, inputs: list[Tensor]) -> Tensor:
        """Logits ``[B, C]``."""
        embedded = [x @ weights for x, weights in zip(inputs, self.embeddings, strict=True)]
        x = self.projection(torch.stack(embedded, dim=1))
        scores = self.query(x) @ self.key(x).mT / math.sqrt(WIDTH // 4)
        x = self.fuse((x + self.gate * (scores.softmax(-1) @ self.value(x))).flatten(1))
        return self.head(x if self.residual is None else x + self.residual(embedded[0]))


class Prepared(NamedTuple):
    """The channels and the labels of each part of the split."""

    parts: dict[int, tuple[list[Tensor], Tensor]]
    settings: Published
    multilabel: bool


def prepare(name: str) -> Prepared:
    """Read a benchmark and propagate."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    settings, data = PUBLISHED[name], hg.load(data_path(name))
    task = data.task
    split = complete_split(task, data.graph.nodes[task.node_type].keys, 0)
    inputs = channels(published_graph(data.graph, settings.dropped), task, split, settings.hops)
    labels = tensor(task.labels.toarray())
    parts = {
        p: ([x[split == p] for x in inputs], labels[split == p]) for p in (TRAIN, VALIDATION, TEST)
    }
    return Prepared(parts, settings, task.multilabel)


class Trainer:
    """A fresh model with Adam."""

    def __init__(self, prepared: Prepared) -> None:
        self._parts, settings, self._multilabel = prepared
        inputs, labels = self._parts[TRAIN]
        self.model = SeHGNN([x.shape[1] for x in inputs], labels.shape[1], settings).to(DEVICE)
        self._optimizer = torch.optim.Adam(self.model.parameters(), lr=1e-3, fused=True)

    def _loss(self, part: int) -> Tensor:
        loss_of = F.binary_cross_entropy_with_logits if self._multilabel else F.cross_entropy
        inputs, labels = self._parts[part]
        return loss_of(self.model.train(part == TRAIN)(inputs), labels)

    def step(self) -> Tensor:
        """One update on all training rows. Returns the loss."""
        self._optimizer.zero_grad()
        (loss := self._loss(TRAIN)).backward()
        self._optimizer.step()
        return loss.detach()

    def fit(self) -> dict:
        """Train with early stopping on the validation loss, and score the test rows once."""
        best_loss, best_epoch, best = math.inf, 0, None
        for epoch in range(1, EPOCHS + 1):
            self.step()
            with torch.no_grad():
                loss = self._loss(VALIDATION).item()
            if loss < best_loss:
                best_loss, best_epoch, best = loss, epoch, copy.deepcopy(self.model.state_dict())
            if epoch - best_epoch >= PATIENCE:
                break
        self.model.load_state_dict(best)
        inputs, labels = self._parts[TEST]
        with torch.no_grad():
            logits = self.model(inputs).cpu().numpy()
        chosen = logits > 0 if self._multilabel else one_hot(logits.argmax(1), labels.shape[1])
        return {"epochs": epoch, **f1_scores(labels.cpu().numpy(), sp.csr_array(chosen))}


def main(name: str, out: str) -> dict:
    """From the zip to saved weights."""
    trainer = Trainer(prepare(name))
    scores = trainer.fit()
    torch.save(trainer.model.state_dict(), out)
    return scores


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
