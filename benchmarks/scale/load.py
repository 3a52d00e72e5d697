"""Putting load on a server on loopback. Throughput needs wrk."""

import asyncio
import random
import re
import secrets
import subprocess
import tempfile
import time
from collections.abc import Callable

import numpy as np
import orjson
import uvloop

from benchmarks.scale.course import Size

_SCRIPT = """
local count = 0
math.randomseed(os.time())
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Authorization"] = "Bearer %s"
function request()
  count = count + 1
  return wrk.format(nil, nil, nil, string.format('%s', %s))
end"""


def throughput(url: str, key: str, size: Size, duration: int = 3, *, ask: bool = False) -> float:
    """Requests a second over 64 connections: answers, or with `ask`, predictions for one item."""
    picks = f"math.random({size[0]}), math.random({size[1]})"
    answer = f'{{"id": "{secrets.token_hex(4)}-%d", "learner": %d, "item": %d, "correct": %d}}'
    body = (
        ('{"learner": %d, "items": [%d]}', picks) if ask else (answer, f"count, {picks}, count % 2")
    )
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(_SCRIPT % (key, *body))
        script.flush()
        command = ["wrk", "-t1", "-c64", f"-d{duration}s", "-T30s", "-s", script.name, url]
        report = subprocess.check_output(command, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", report)[0])


def latencies(
    port: int, key: str, size: Size, duration: int, is_over: Callable[[], bool] = lambda: False
) -> np.ndarray:
    """Milliseconds for answers sent at 1,000 a second, counted from when each was due."""
    found, prefix, end = list[float](), secrets.token_hex(4), 1_000 * duration
    head = f"POST /v1/courses/c/responses HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\n"
    head += "Content-Type: application/json\r\nContent-Length: "

    async def sender(number: int, start: float) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while number < end:
            answer = {
                "learner": random.randint(1, size.learners),
                "item": random.randint(1, size.items),
            }
            body = orjson.dumps(answer | {"id": f"{prefix}-{number}", "correct": number % 2})
            await asyncio.sleep(start + number / 1_000 - time.perf_counter())
            due = min(start + number / 1_000, time.perf_counter())
            writer.write(f"{head}{len(body)}\r\n\r\n".encode() + body)
            headers = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", headers)[0]))
            assert headers.startswith(b"HTTP/1.1 201"), headers
            found.append(1_000 * (time.perf_counter() - due))
            number += 64
        writer.close()

    async def run() -> None:
        nonlocal end
        start = time.perf_counter() + 0.2
        senders = asyncio.gather(*(sender(first, start) for first in range(64)))
        while not senders.done() and not is_over():
            await asyncio.sleep(0.1)
        end = min(end, int(1_000 * (time.perf_counter() - start + 1)))  # all that are due, and more
        await senders

    uvloop.run(run())
    return np.array(found)


def describe(times: np.ndarray) -> str:
    return "p50 {:.1f}, p99 {:.1f}, most {:,.0f} ms".format(*np.quantile(times, [0.5, 0.99, 1]))
