"""A live course: ids, sequencing and the fold over its log."""
