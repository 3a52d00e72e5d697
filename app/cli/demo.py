"""`thetatrack demo`"""

import asyncio
import secrets
import signal
import socket
import tempfile
from argparse import Namespace
from functools import partial

from app.cli.common import load_settings, tell
from app.cli.school import School
from app.cli.serve import Server, listen
from app.settings import Settings
from app.store.migrate import open_database
from app.tracking import describing
from app.tracking.hub import Hub

COURSE = "school"
_HISTORY_ANSWERS, _HISTORY_DAYS = 60_000, 60
_SECONDS_BETWEEN_ANSWERS = 0.2


async def _keep_answering(hub: Hub, school: School) -> None:
    while True:
        for answer in school.answers(60):
            await hub.record(COURSE, [answer], create=False)
            await asyncio.sleep(_SECONDS_BETWEEN_ANSWERS)


async def _serve(settings: Settings, listener: socket.socket, greeting: str) -> None:
    hub, school = Hub(open_database(settings.database_url), settings), School()
    await hub.write(COURSE, partial(describing.describe_items, descriptions=school.items()), True)
    await hub.write(COURSE, partial(describing.describe_learners, descriptions=school.learners()))
    await hub.record(COURSE, school.answers(_HISTORY_ANSWERS, _HISTORY_DAYS), create=False)
    answering = asyncio.create_task(_keep_answering(hub, school))
    print(greeting, flush=True)
    await Server(hub).serve([listener])
    answering.cancel()


def run(options: Namespace) -> None:
    listener, url = listen(options.host, options.port)
    given = load_settings().api_key
    key = given.get_secret_value() if given else f"demo_{secrets.token_urlsafe(16)}"
    greeting = (
        f"A simulated school is answering at {url} (reference: {url}/docs). Try:\n\n"
        f"  curl -H 'Authorization: Bearer {key}' {url}/v1/courses/{COURSE}/learners/7A-01\n\n"
        "Ctrl-C stops it and deletes its data."
    )
    tell("Simulating two months of school ...")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the folder is removed
    with tempfile.TemporaryDirectory(prefix="thetatrack-demo-") as folder:
        settings = load_settings(database_url=f"sqlite:///{folder}/demo.db", api_key=key)
        asyncio.run(_serve(settings, listener, greeting))
