"""Time the commands and routes on a simulated course, trained, with keys checked."""

import argparse
import os
import secrets
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import psutil
import pyarrow as pa
import redis
from pyarrow import csv

from app.store.stream import STREAM
from benchmarks import load, references
from benchmarks.common import header, row, run_json, scratch_database, seconds
from models.log import Log
from models.simulation import Population, Simulation
from tests.support.browser import chromium
from tests.support.service import COMMAND, KEY, Process, Server, environment, summary
from tests.support.stores import Redis, free_port, is_listening, wait_for

# Learners, items and answers. Learner 0 is added to each, with 20,000 answers.
SIZES = {
    "small": (900, 350, 100_000),
    "tenth": (9_168, 3_509, 3_380_000),
    "wide": (100_000, 35_000, 3_380_000),
    "full": (91_677, 35_087, 33_800_000),
}
PARTS = ("routes", "writes", "swap", "dashboard", "commands")


def write_course(folder: Path, learners: int, items: int, answers: int) -> None:
    population = Population(
        learners, items, items // 50, 64, activity_sd=1.0, sitting=12, guessing=0.1
    )
    simulation, start = Simulation(population), time.time() - 3e7
    keen = simulation.answer(
        np.zeros(20_000, int),
        np.arange(20_000) % items + 1,
        np.linspace(start, start + 1e6, 20_000),
    )
    parts = [
        simulation.answers(answers // 10, start + n * 3e6, start + (n + 1) * 3e6 - 1)
        for n in range(10)
    ]
    log = Log.join([keen, *parts])
    columns = {"learner": log.learner, "item": log.item, "correct": log.score.astype(np.int8)}
    csv.write_csv(
        pa.table(columns | {"timestamp": log.time.astype("datetime64[s]")}), folder / "answers.csv"
    )
    skill = simulation.skill_of[1:]
    described = {
        "item": np.arange(1, items + 1),
        "skills": skill,
        "domain": simulation.domain_of[skill],
    }
    csv.write_csv(pa.table(described), folder / "items.csv")


def time_command(name: str, env: dict[str, str], *arguments: object) -> None:
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            [COMMAND, *map(str, arguments)], env=env, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(child.pid, 0)
        output.seek(0)
        assert status == 0, output.read()[-2_000:]
    row(name, f"{time.perf_counter() - start:.2f} s, {usage.ru_maxrss / 2**20:.2f} GiB")


def memory(server: Server) -> str:
    return f"{psutil.Process(server.process.pid).memory_info().rss / 2**30:.2f} GiB"


def time_routes(server: Server, size: tuple[int, int]) -> None:
    question = {"learner": 5, "items": [n % size[1] + 1 for n in range(1_000)]}
    bodies: dict[str, Any] = {
        "predictions": question,
        "recommendations": {"learner": 5},
        "paths": {"learner": 5, "skill": 1},
    }
    reads = "learners learners/5 learners/5/responses learners/5/progress learners/5/export"
    reads += " trajectories/5 trajectories/0?max_points=1500 learners?sort=ability items items/1"
    reads += " items?sort=difficulty skills overview mastery curriculum curriculum/map versions"
    reads += " runs accuracy"
    for path in [*bodies, *reads.split()]:
        call = partial(
            server.client.request, "POST" if path in bodies else "GET", path, json=bodies.get(path)
        )
        first = seconds(lambda call=call: call().raise_for_status())  # type: ignore[misc]
        usual = np.median([seconds(call) for _ in range(9)])
        row(
            f"/{path}",
            f"{1e3 * usual:.1f} ms (first {1e3 * first:.0f})",
        )
    for method, path in (("POST", "items/2/void"), ("DELETE", "learners/6")):
        row(
            f"{method} /{path}",
            f"{1e3 * seconds(partial(server.client.request, method, path)):.0f} ms",
        )


def new_answers(size: tuple[int, int], count: int) -> list[dict[str, Any]]:
    picks, prefix = (
        np.random.default_rng().integers(size, size=(count, 2)) + 1,
        secrets.token_hex(4),
    )
    return [
        {"id": f"{prefix}-{n}", "learner": i, "item": j, "correct": n % 2}
        for n, (i, j) in enumerate(picks.tolist())
    ]


def time_writes(server: Server, key: str, size: tuple[int, int], env: dict[str, str]) -> None:
    url, port, count = env["THETATRACK_DATABASE_URL"], free_port(), 100_000
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.references", str(port)], env=env
    ) as reference:
        wait_for(lambda: is_listening(port))
        row(
            "Reference: empty route",
            f"{load.throughput(f'http://127.0.0.1:{port}/empty', key, size):,.0f}/s",
        )
        if url.startswith("postgres"):
            references.create_tables(url)
            row(
                "Reference: Elo transaction",
                f"{load.throughput(f'http://127.0.0.1:{port}/elo', key, size):,.0f}/s",
            )
            row("Reference: COPY", f"{references.copy_rate(url):,.0f}/s")
        reference.terminate()
    base = f"{server.url}/v1/courses/c"
    row("Single answers", f"{load.throughput(f'{base}/responses', key, size):,.0f}/s")
    row(
        "Predictions for one item",
        f"{load.throughput(f'{base}/predictions', key, size, ask=True):,.0f}/s",
    )
    row(
        "Latency at 1,000/s",
        "p50 {:.1f} ms, p99 {:.1f} ms".format(
            *np.quantile(load.latencies(server.port, key, size, 8), [0.5, 0.99])
        ),
    )

    batches = [orjson.dumps({"responses": new_answers(size, 5_000)}) for _ in range(count // 5_000)]
    post = partial(
        server.client.post, "responses/batch", headers={"Content-Type": "application/json"}
    )
    with ThreadPoolExecutor(4) as pool:
        took = seconds(
            lambda: list(pool.map(lambda body: post(content=body).raise_for_status(), batches))
        )
    row("Batches of 5,000, 4 connections", f"{count / took:,.0f}/s")
    body = b"\n".join(map(orjson.dumps, new_answers(size, count)))
    row(
        "NDJSON",
        f"{count / seconds(lambda: server.client.post('responses/stream', content=body)):,.0f}/s",
    )
    with ExitStack() as stack:
        stack.callback((broker := Redis()).close)
        stream = redis.Redis.from_url(broker.url)
        stack.enter_context(
            Process(env | {"THETATRACK_REDIS_URL": broker.url}, "worker", stderr=subprocess.DEVNULL)
        )
        for amount in (1, count):  # the first loads the course
            with stream.pipeline() as pipeline:
                for answer in new_answers(size, amount):
                    pipeline.xadd(STREAM, {"course": "c", "response": orjson.dumps(answer)})
                pipeline.execute()
            took = seconds(lambda: wait_for(lambda: not stream.xlen(STREAM), 300))
    row("Redis stream", f"{count / took:,.0f}/s")


def time_swap(server: Server, key: str, size: tuple[int, int], env: dict[str, str]) -> None:
    found = []
    with Process(
        env, "train", "--course", "c", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as training:
        while training.process.poll() is None:
            found.append(load.latencies(server.port, key, size, 10))
    times = np.concatenate(found)
    row(
        "Latency at 1,000/s through training and the swap",
        f"p99 {np.quantile(times, 0.99):.1f} ms, most {times.max():.0f} ms",
    )


def time_dashboard(server: Server) -> None:
    views = {"": ".heat", "/learners/0": "canvas", "/items": "tbody", "/items/1": ".figures"}
    with chromium() as browser:
        browser.new_page().goto(server.url)  # a browser's first page is slow, whatever it is
        for view, ready in (views | {"/curriculum": ".findings", "/model": "tbody"}).items():
            page, start = browser.new_page(), time.perf_counter()
            page.goto(f"{server.url}/#/c{view}?key={KEY}")
            page.wait_for_selector(ready)
            page.wait_for_selector(".loading", state="detached")
            row(f"Dashboard #/c{view}", f"{time.perf_counter() - start:.2f} s")
            page.close()


def run(name: str, url: str, folder: Path, parts: list[str], soak: int) -> None:
    env, size = environment(url, train_after_answers=10**9, log_level="warning"), SIZES[name][:2]
    time_command("--help", env, "--help")
    Server(env, "--no-worker").kill()  # compiles the kernels and migrates
    row("serve, empty", f"{seconds(lambda: Server(env, '--no-worker').kill()):.2f} s")
    time_command(
        "import",
        env,
        "import",
        folder / "answers.csv",
        "--items",
        folder / "items.csv",
        "--course",
        "c",
    )
    time_command("train", env, "train", "--course", "c")
    key, start = run_json("keys", "create", "--role", "admin", env=env)["key"], time.perf_counter()
    with Server(env, "--no-worker") as server:
        server.client.headers["Authorization"] = f"Bearer {key}"
        model = summary(server.client)["model"]
        row(
            f"Restart until {model} answers",
            f"{time.perf_counter() - start:.1f} s, {memory(server)}",
        )
        if "dashboard" in parts:
            time_dashboard(server)
        if "writes" in parts:
            time_writes(server, key, size, env)
        if "routes" in parts:
            time_routes(server, size)
        if "swap" in parts:
            time_swap(server, key, size, env)
        for minute in range(soak):
            load.latencies(server.port, key, size, 60)
            row(f"Soak, minute {minute + 1}", memory(server))
        row("Memory at the end", memory(server))
    if "commands" in parts:
        time_command("export", env, "export", "--course", "c", "--output", folder / "out.parquet")
        time_command(
            "curriculum", env, "curriculum", "--course", "c", "--output", folder / "out.html"
        )
        time_command("rollback", env, "rollback", "--course", "c", 0)
        time_command(
            "evaluate", env, "evaluate", folder / "answers.csv", "--items", folder / "items.csv"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["small", "tenth", "full"])
    parser.add_argument(
        "--databases", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"]
    )
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--soak", type=int, default=0, metavar="MINUTES")
    options = parser.parse_args()
    for name in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, or its memory would count toward the commands' peaks.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_course, Path(folder), *SIZES[name]).result()
            for kind in options.databases:
                header(f"{name}, {kind}", "")
                with scratch_database(kind) as url:
                    run(name, url, Path(folder), options.parts, options.soak)


if __name__ == "__main__":
    main()
