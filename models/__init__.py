"""Mathematics on arrays. Nothing here knows about SQL, HTTP or data files."""
