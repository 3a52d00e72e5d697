"""The curriculum graph network: a GraphSAGE encoder on learners and items, and an edge decoder."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.graph.features import Encoded, GraphFeatures
from models.graph.sage import FixedGraphSAGEConv, Neighbours, edge_counts
from models.graph.settings import GraphSettings
from models.log import Array, Log
from models.torch_support import choose_device, require_finite

_MOST_VALIDATION_EDGES = 200_000


class _Nodes(nn.Module):
    """Each node's own embedding plus its projected features."""

    features: Tensor

    def __init__(self, count: int, features: Encoded | None, settings: GraphSettings) -> None:
        super().__init__()
        self.own = nn.Parameter(torch.randn(count, settings.width) * settings.embedding_sd)
        given = np.zeros((count, 1), np.float32) if features is None else features.matrix
        self.register_buffer("features", torch.from_numpy(given), persistent=False)
        self.project = nn.Linear(given.shape[1], settings.width)

    def forward(self) -> Tensor:
        return self.own + self.project(self.features)


class GraphNetwork(nn.Module):
    def __init__(
        self, shape: tuple[int, int], features: GraphFeatures, settings: GraphSettings
    ) -> None:
        super().__init__()
        width, hidden = settings.width, settings.decoder_width
        self.learners = _Nodes(shape[0], features.learners, settings)
        self.items = _Nodes(shape[1], features.items, settings)
        self.to_learners = nn.ModuleList(FixedGraphSAGEConv(width, width, width) for _ in range(2))
        self.to_items = nn.ModuleList(FixedGraphSAGEConv(width, width, width) for _ in range(2))
        # One linear layer over [learner, item, answer], applied in parts: per node, not per edge.
        self.from_learner, self.from_item = (
            nn.Linear(width, hidden),
            nn.Linear(width, hidden, False),
        )
        answers = features.answers
        self.from_answer = None if answers is None else nn.Linear(len(answers.names), hidden, False)
        self.out = nn.Linear(hidden, 1)
        self.interaction = settings.interaction

    def encode(self, graph: tuple[Neighbours, Neighbours]) -> tuple[Tensor, Tensor]:
        """[learners, width] and [items, width]"""
        learners, items = self.learners(), self.items()
        for to_learners, to_items in zip(self.to_learners, self.to_items, strict=True):
            learners, items = (
                functional.elu(to_learners((items, learners), graph[0])),
                functional.elu(to_items((learners, items), graph[1])),
            )
        return learners, items

    def decode(
        self, nodes: tuple[Tensor, Tensor], learner: Tensor, item: Tensor, answer: Tensor | None
    ) -> Tensor:
        """One logit per edge."""
        hidden = self.from_learner(nodes[0]).index_select(0, learner)
        hidden = hidden + self.from_item(nodes[1]).index_select(0, item)
        if self.from_answer is not None:
            hidden = hidden + self.from_answer(answer)
        logits = self.out(functional.elu(hidden)).squeeze(1)
        if self.interaction:
            pairs = nodes[0].index_select(0, learner) * nodes[1].index_select(0, item)
            logits = logits + pairs.sum(1)
        return logits


@dataclass
class FittedGraph:
    network: GraphNetwork
    graph: tuple[Neighbours, Neighbours]
    validation: Array  # rows of the log that were neither messages nor targets
    steps: int = 0

    @torch.no_grad()
    def embeddings(self) -> tuple[Array, Array]:
        learners, items = self.network.encode(self.graph)
        return learners.cpu().numpy(), items.cpu().numpy()

    @torch.no_grad()
    def predict(self, log: Log, answer_features: Array | None = None) -> Array:
        device = self.network.out.weight.device
        learner, item = (torch.as_tensor(ids, device=device) for ids in (log.learner, log.item))
        answer = (
            None if answer_features is None else torch.as_tensor(answer_features, device=device)
        )
        logits = self.network.decode(self.network.encode(self.graph), learner, item, answer)
        return logits.sigmoid().cpu().numpy()


def fit_graph(
    log: Log,
    shape: tuple[int, int],
    features: GraphFeatures,
    settings: GraphSettings,
    seed: int = 0,
) -> FittedGraph:
    """`shape` is one more than the highest learner and item numbers. Messages carry no labels."""
    torch.manual_seed(seed)
    device, order = choose_device(), np.random.default_rng(seed).permutation(len(log))
    validation, train = np.split(order, [min(len(log) // 10, _MOST_VALIDATION_EDGES)])
    counts = edge_counts(log.learner[train], log.item[train], shape)
    graph = Neighbours(counts, device), Neighbours(counts.T.tocsr(), device)
    network = GraphNetwork(shape, features, settings).to(device)
    fitted = FittedGraph(network, graph, validation)
    right = float(np.clip(log.score.mean(), 0.01, 0.99))
    balance = torch.tensor((1 - right) / right if settings.balance_classes else 1.0, device=device)

    def loss_on(rows: Array) -> Tensor:
        columns = log.learner[rows], log.item[rows], log.score[rows].astype(np.float32)
        learner, item, score = (torch.as_tensor(column, device=device) for column in columns)
        given = features.answer_matrix(rows)
        answer = None if given is None else torch.as_tensor(given, device=device)
        logits = network.decode(network.encode(graph), learner.long(), item.long(), answer)
        return functional.binary_cross_entropy_with_logits(logits, score, pos_weight=balance)

    optimiser = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
    batches = np.array_split(train, -(-len(train) // settings.edges_per_step))
    lowest, best, waited = np.inf, copy.deepcopy(network.state_dict()), 0
    for step in range(1, settings.max_steps + 1):
        own = network.learners.own.square().sum() + network.items.own.square().sum()
        loss = (
            loss_on(batches[step % len(batches)]) + settings.embedding_prior * own / len(train) / 2
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % settings.check_every == 0:
            with torch.no_grad():
                found = require_finite(float(loss_on(validation if len(validation) else train)))
            waited += 1
            if found < lowest - 1e-5:
                lowest, best, waited = found, copy.deepcopy(network.state_dict()), 0
                fitted.steps = step
            if waited >= settings.patience:
                break
    network.load_state_dict(best)
    return fitted
