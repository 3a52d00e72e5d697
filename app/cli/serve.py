"""`thetatrack serve`"""

import socket
from argparse import Namespace
from contextlib import nullcontext

import uvicorn
from fastapi import FastAPI

from app.api.application import create_app
from app.cli.common import load_settings, tell
from app.errors import InvalidError
from app.store import keys
from app.store.migrate import open_database
from app.tracking.hub import Hub
from workers import children


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Take the port before anything slow or lasting happens. Returns the socket and its URL."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InvalidError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    return listener, f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}"


def server_for(app: FastAPI) -> uvicorn.Server:
    # The access log stays off because paths hold learners' ids.
    return uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning", ws="none"))


def run(options: Namespace) -> None:
    settings = load_settings()
    listener, url = listen(options.host, options.port)
    database = open_database(settings.database_url)
    with database.write() as connection:
        needs_key = settings.api_key is None and not keys.any_stored(connection)
        secret = keys.create(connection) if needs_key else None
    if secret:
        print(f"Admin key, shown only this once: {secret}", flush=True)
    tell(f"Serving on {url} (reference: {url}/docs)")
    with nullcontext() if options.no_worker else children.supervised("workers.worker"):
        server_for(create_app(Hub(database, settings), settings)).run([listener])
