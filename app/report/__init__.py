"""The curriculum analysis as a self-contained HTML page."""
