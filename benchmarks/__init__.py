"""Scripts that measure what the docs report."""
