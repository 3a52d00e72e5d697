"""Item embeddings from the graph of who answered what."""
