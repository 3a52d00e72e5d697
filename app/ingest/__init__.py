"""Files and statement formats, read into records."""
