import pytest

from tests.support import samples
from tests.support.service import summary

CLEAN = "learner,item,correct,skills\n007,q1,1,a;b\n7,q2,0.5,\n007,q1,0,a\n"


def test_a_running_server_sees_an_import_and_a_second_adds_nothing(client, command, write):
    items = write("item,skills,domain\nq2,c,Number\n", "items.csv")
    learners = write("learner,groups,birth_year\n7,7a;7b,2012\n", "learners.csv")
    arguments = ["import", write(CLEAN), "--course", "c", "--json", "--items", items]
    counts = dict(imported=3, duplicates=0, skipped=0, rejected=0, learners=2, items=2)
    assert command(*arguments, "--learners", learners) == counts
    assert command(*arguments) == counts | {"imported": 0, "duplicates": 3}
    assert summary(client)["responses"] == 3
    assert client.get("items/q1").json()["skills"] == ["a", "b"]
    assert client.get("learners/7").json()["features"] == {"birth_year": 2012}
    points = client.get("trajectories/007").json()["points"]
    assert [(point["score"], point["timestamp"]) for point in points] == [(1, None), (0, None)]


def test_rows_are_sorted_by_time(client, command, write):
    rows = "l,late,1,2026-02-01T00:00:00Z\nl,undated,1,\nl,early,0,2026-01-01T01:00:00+01:00\n"
    command("import", write("learner,item,correct,timestamp\n" + rows), "--course", "c")
    stored = client.get("learners/l/responses").json()["responses"]
    assert [answer["item"] for answer in stored] == ["early", "late", "undated"]
    assert stored[0]["timestamp"] == "2026-01-01T00:00:00Z"


def test_a_bad_row_refuses_the_file(client, command, write):
    message = command("import", write(CLEAN + "7,q3,maybe,\n"), "--course", "c", fails=True)
    assert "line 5" in message
    assert "'maybe'" in message
    assert summary(client)["status"] == 404


@pytest.mark.parametrize("model", ["oirt", "tracker", "elo", "pfa", "best-lr"])
def test_evaluate_is_repeatable(command, write, model):
    arguments = ["evaluate", write(samples.as_csv(samples.responses(3_000))), "--model", model]
    scores = command(*arguments, "--json")
    assert scores == command(*arguments, "--json")
    assert scores["auc"] > 0.55
    assert len(scores["calibration"]) == 10


def test_predictions_follow_the_test_files_order(command, write, tmp_path):
    test = "learner,item,correct,timestamp\n=x,q1,1,2026-01-02\n=x,q1,1,2026-01-01\n"
    out = tmp_path / "out.csv"
    command("evaluate", write(CLEAN), "--test", write(test, "test.csv"), "--predictions", out)
    header, later, earlier = (line.split(",") for line in out.read_text().splitlines())
    assert (header[-1], later[0]) == ("probability", "'=x")
    assert float(later[-1]) > float(earlier[-1])


def test_mistakes_get_a_message(command, write):
    assert "best-lr" in command("evaluate", write(CLEAN), "--model", "dkt", fails=True)
    assert "missing.csv" in command("evaluate", "missing.csv", fails=True)
    assert "--course" in command("import", write(CLEAN), "--course", "", fails=True)
