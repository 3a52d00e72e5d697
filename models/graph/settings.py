"""The graph network's settings. Importing them does not load torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GraphSettings:
    width: int = 12  # of the embeddings and both GraphSAGE layers
    decoder_width: int = 12
    learning_rate: float = 0.02
    interaction: bool = True  # adds learner . item to the decoder's output
    embedding_sd: float = 0.1  # at the start
    embedding_prior: float = 20.0  # precision of a Gaussian prior on each node's own embedding
    balance_classes: bool = False
    edges_per_step: int = 65_536  # the decoder's batch; the encoder always sees the whole graph
    check_every: int = 10  # steps
    patience: int = 5  # checks without a better validation loss
    max_steps: int = 600


# Appendix B of the curriculum paper, with the class-weighted loss of its code.
PAPER = GraphSettings(
    learning_rate=0.005,
    interaction=False,
    embedding_sd=1.0,
    embedding_prior=0.0,
    balance_classes=True,
    check_every=1,
    patience=200,
    max_steps=10_000,
)
GRAPH_PRESETS = {"default": GraphSettings(), "paper": PAPER}
