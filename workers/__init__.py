"""Work that runs beside the API."""
