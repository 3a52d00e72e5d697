"""What answers and embeddings say about how a curriculum hangs together."""
