"""Every route and command, timed on a simulated course that is trained, with keys checked."""
