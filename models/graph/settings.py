"""The graph network's settings. Importing them does not load torch."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class GraphSettings:
    width: int = 12  # of the embeddings and both GraphSAGE layers
    decoder_width: int = 12
    learning_rate: float = 0.05
    # Adds a skip connection around the layers, and a matrix factorisation to the decoder. Without
    # them, the embeddings learn little but difficulty.
    factorised: bool = True
    embedding_sd: float = 0.1  # at the start
    shrinkage: float = 0.7  # of the factors
    weight_decay: float = 0.02  # of the layers
    balance_classes: bool = False
    edges_per_step: int = 65_536  # the decoder's batch; the encoder always sees the whole graph
    check_every: int = 10  # steps
    patience: int = 8  # checks without a better validation loss
    max_steps: int = 400

    def brief(self) -> "GraphSettings":
        """For the many fits of which only a rough result is needed."""
        return replace(self, max_steps=max(1, self.max_steps * 3 // 8))


# Appendix B of the curriculum paper, with the class-weighted loss of its code.
PAPER = GraphSettings(
    learning_rate=0.005,
    factorised=False,
    weight_decay=0.0,
    balance_classes=True,
    check_every=1,
    patience=200,
    max_steps=10_000,
)
GRAPH_PRESETS = {"default": GraphSettings(), "paper": PAPER}
