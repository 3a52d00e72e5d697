"""Putting load on a server on loopback. Throughput needs wrk."""

import asyncio
import re
import secrets
import subprocess
import tempfile
import time

import numpy as np
import orjson
import uvloop

_SCRIPT = """
local count = 0
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Authorization"] = "Bearer %s"
function request()
  count = count + 1
  return wrk.format(nil, nil, nil, string.format('%s', %s))
end"""


def throughput(
    url: str, key: str, size: tuple[int, int], duration: int = 5, *, ask: bool = False
) -> float:
    """Requests a second over 64 connections: answers, or with `ask`, predictions for one item."""
    picks = f"math.random({size[0]}), math.random({size[1]})"
    answer = f'{{"id": "{secrets.token_hex(4)}-%d", "learner": %d, "item": %d, "correct": %d}}'
    body = (
        ('{"learner": %d, "items": [%d]}', picks) if ask else (answer, f"count, {picks}, count % 2")
    )
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(_SCRIPT % (key, *body))
        script.flush()
        command = [
            "wrk",
            "-t1",
            "-c64",
            f"-d{duration}s",
            "--timeout",
            "30s",
            "-s",
            script.name,
            url,
        ]
        report = subprocess.check_output(command, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", report)[0])


def latencies(
    port: int, key: str, size: tuple[int, int], duration: float, rate: int = 1_000
) -> np.ndarray:
    """Milliseconds for answers sent on a fixed schedule, counted from when each was due."""
    found, prefix, random = list[float](), secrets.token_hex(4), np.random.default_rng(0)
    head = f"POST /v1/courses/c/responses HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\n"
    head += "Content-Type: application/json\r\nContent-Length: "

    async def sender(first: int, start: float) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for n in range(first, int(rate * duration), 64):
            learner, item = (random.integers(size) + 1).tolist()
            body = orjson.dumps(
                {"id": f"{prefix}-{n}", "learner": learner, "item": item, "correct": n % 2}
            )
            await asyncio.sleep(start + n / rate - time.perf_counter())
            due = min(start + n / rate, time.perf_counter())
            writer.write(f"{head}{len(body)}\r\n\r\n".encode() + body)
            headers = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", headers)[0]))
            assert headers.startswith(b"HTTP/1.1 201"), headers
            found.append(1_000 * (time.perf_counter() - due))
        writer.close()

    async def run() -> None:
        start = time.perf_counter() + 0.2
        await asyncio.gather(*(sender(first, start) for first in range(64)))

    uvloop.run(run())
    return np.array(found)
