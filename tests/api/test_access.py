import re
import subprocess
import sys
from pathlib import Path

import pytest

from app import clock
from tests.support.service import KEY, client_for, root, send

ANSWER = {"item": "i", "correct": True}
ROLES = ["read", "write", "admin"]
# Written out apart from the routes, so that loosening one by mistake fails here.
ADMIN_ONLY = {"delete_course", "erase_learner", "merge_learners", "purge", "request_run"}
ADMIN_ONLY |= {"roll_back", "unpin"}
READ_ONLY_POSTS = {"predict", "recommend", "find_path"}
FOR_ANY_KEY = {"list_courses", "read_course", "read_key", "list_items", "read_item", "list_skills"}
FOR_ANY_KEY |= {"read_curriculum", "read_map", "read_report"}
FILTERED = {"list_learners", "read_mastery", "read_overview"}


@pytest.fixture
def school(client):
    for course in ("c", "other"):
        learners = [{"learner": "mine", "groups": ["g"]}, {"learner": "theirs", "groups": ["h"]}]
        client.put(f"../{course}/learners", json={"learners": learners})
        answers = [
            ANSWER | {"learner": each["learner"], "id": each["learner"]} for each in learners
        ]
        client.post(f"../{course}/responses/batch", json={"responses": answers})
    return client


@pytest.fixture
def keyed(school, command):
    def make(*options):
        made = command("keys", "create", *options, "--json")
        return client_for(str(root(school, "/")).rstrip("/"), made["key"])

    return make


def calls(client, course, learner):
    """A valid request to every guarded route: its name, method, and a way to make it."""
    answer = ANSWER | {"learner": learner}
    bodies = {
        "record_response": answer,
        "record_batch": {"responses": [answer]},
        "predict": {"learner": learner, "items": ["i"]},
        "recommend": {"learner": learner},
        "find_path": {"learner": learner, "item": "i"},
    }
    for path, operations in client.get(root(client, "/openapi.json")).json()["paths"].items():
        values = {"course": course, "learner": learner, "item": "i", "answer": learner}
        url = root(client, re.sub(r"\{(\w+)\}", lambda found: values[found[1]], path))  # noqa: B023
        for method, operation in operations.items():
            if operation["security"]:
                name = operation["operationId"]
                options = {"json": bodies.get(name, {})} if method in ("post", "put") else {}
                if name == "follow_updates":
                    options["params"] = {"learner": learner}

                def call(as_client, method=method, url=url, options=options):
                    with as_client.stream(method, url, **options) as reply:
                        return reply.status_code

                yield name, method, "{course}" in path, call


def test_no_key_reads_or_writes_outside_its_scope(school, keyed):
    token = school.post("tokens", json={"learner": "mine", "role": "write"}).json()["token"]
    pupil = client_for(str(root(school, "/")).rstrip("/"), token)
    reader, writer, admin = (keyed("--role", role, "--course", "c") for role in ROLES)
    teacher = keyed("--role", "write", "--course", "c", "--group", "g")
    before = [school.get(f"../{course}/learners/theirs/export").json() for course in ("c", "other")]

    for name, _, has_course, call in calls(school, "other", "mine"):
        if has_course or name == "read_metrics":
            assert {call(key) for key in (reader, writer, admin, teacher, pupil)} == {403}, name
    for name, method, _, call in calls(school, "c", "theirs"):
        if name not in FOR_ANY_KEY | FILTERED:
            assert {call(teacher), call(pupil)} == {403}, name
        if method != "get" and name not in READ_ONLY_POSTS:
            assert call(reader) == 403, name
        elif name != "read_metrics":
            assert call(reader) != 403, name
        if name in ADMIN_ONLY:
            assert call(writer) == 403, name
    assert before == [school.get(f"../{c}/learners/theirs/export").json() for c in ("c", "other")]

    for narrow in (teacher, pupil):
        assert [each["learner"] for each in narrow.get("learners").json()["learners"]] == ["mine"]
        assert "theirs" not in narrow.get("mastery").text + narrow.get("overview").text
        assert narrow.get("learners?group=h").json()["total"] == 0
        assert narrow.get(root(school, "/v1/courses")).json()["total"] == 1
        assert narrow.get("learners/nobody").status_code == 403
        assert narrow.get("trajectories/mine").status_code == 200
        assert narrow.post("responses", json=ANSWER | {"learner": "mine"}).status_code == 201
        tagging = ANSWER | {"learner": "mine", "skills": ["forged"]}
        assert narrow.post("responses", json=tagging).status_code == 403


def test_only_an_admin_key_creates_a_course(keyed):
    answer = ANSWER | {"learner": "l"}
    assert keyed("--role", "write").post("../new/responses", json=answer).status_code == 404
    assert keyed("--role", "admin").post("../new/responses", json=answer).status_code == 201


def test_revoking_a_key_ends_it_and_its_tokens_at_once(school, keyed, command):
    platform = keyed("--role", "write", "--name", "platform")
    token = platform.post("tokens", json={"group": "g"}).json()["token"]
    teacher = client_for(str(root(school, "/")).rstrip("/"), token)
    assert teacher.get("learners").status_code == 200
    (listed,) = command("keys", "list", "--json")["keys"]
    assert "platform" in command("keys", "list")
    command("keys", "revoke", listed["id"])
    assert {platform.get("learners").status_code, teacher.get("learners").status_code} == {401}


def test_a_token_expires(school, monkeypatch):
    token = school.post("tokens", json={"learner": "mine", "seconds": 60}).json()["token"]
    pupil = client_for(str(root(school, "/")).rstrip("/"), token)
    assert pupil.get("learners/mine").status_code == 200
    monkeypatch.setattr(clock, "now", lambda real=clock.now: real() + 61 * clock.SECOND)
    assert pupil.get("learners/mine").status_code == 401


def test_schemathesis_finds_no_server_error(school, tmp_path):
    send(school, [ANSWER | {"learner": "0", "item": "0", "id": "0", "skills": ["0"]}])
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.course" = "c"\n')
    command = [
        *(
            Path(sys.executable).with_name("schemathesis"),
            "run",
            str(root(school, "/openapi.json")),
        ),
        *("--header", f"Authorization: Bearer {KEY}", "--seed", "1", "--max-examples", "12"),
        *("--checks", "not_a_server_error,response_schema_conformance"),
        *("--phases", "examples,fuzzing", "--generation-database", "none"),
        # One never ends, and the other would leave the rest with nothing to find.
        *("--exclude-operation-id", "follow_updates", "--exclude-operation-id", "delete_course"),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4_000:]
