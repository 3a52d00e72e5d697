"""Tables, queries and snapshots."""
