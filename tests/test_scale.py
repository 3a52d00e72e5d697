"""The benchmark at scale leaves no route out."""

import re

from benchmarks.scale.course import SIZES
from benchmarks.scale.routes import ERASURE, calls
from tests.support.service import root, serving

TIMED_AS_COMMANDS = {"PUT /v1/courses/{course}/pin", "DELETE /v1/courses/{course}"}


def test_every_route_is_timed(tmp_path):
    timed = [
        re.sub(" (?!/)", " /v1/courses/c/", call.request.partition("?")[0])
        for call in [*calls(SIZES["small"]), ERASURE]
    ]
    with serving(f"sqlite:///{tmp_path}/test.db") as client:
        paths = client.get(root(client, "/openapi.json")).json()["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    missed = {
        route
        for route in routes
        if not any(re.fullmatch(re.sub("{.*?}", "[^/]+", route), each) for each in timed)
    }
    assert missed == TIMED_AS_COMMANDS
