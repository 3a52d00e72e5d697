"""What the service's speed is compared with."""

import math
import os
import sys

import psycopg
import sqlalchemy as sa
import uvicorn
from fastapi import FastAPI

from app.records import Response
from benchmarks.common import seconds

app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})

_READ = sa.text("SELECT name, rating FROM ratings WHERE name IN (:learner, :item)")
_RATE = sa.text(
    "INSERT INTO ratings VALUES (:name, :rating) ON CONFLICT (name) DO UPDATE SET rating = :rating"
)
_STORE = sa.text("INSERT INTO plain VALUES (:id, :learner, :item, :score)")


def create_tables(url: str) -> None:
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE ratings (name text PRIMARY KEY, rating float8)")
        connection.execute(
            "CREATE TABLE plain (id text UNIQUE, learner text, item text, score float8)"
        )


@app.post("/empty", status_code=201)
async def validate_only(body: Response) -> dict[str, bool]:
    return {"ok": True}


@app.post("/elo", status_code=201)
def one_transaction(body: Response) -> dict[str, float]:
    names = {"learner": f"l{body.learner}", "item": f"i{body.item}"}
    with app.state.engine.begin() as connection:
        ratings = dict(connection.execute(_READ, names).all())
        ability, difficulty = (ratings.get(name, 0.0) for name in names.values())
        chance = 1 / (1 + math.exp(difficulty - ability))
        step = 0.3 * (body.credit - chance)
        connection.execute(_STORE, {"id": body.id, "score": body.credit, **names})
        connection.execute(_RATE, {"name": names["learner"], "rating": ability + step})
        connection.execute(_RATE, {"name": names["item"], "rating": difficulty - step})
    return {"probability": chance}


def copy_rate(url: str, count: int = 200_000, batch: int = 5_000) -> float:
    """Rows a second by COPY, with a unique id."""

    def run() -> None:
        with psycopg.connect(url) as connection:
            for start in range(0, count, batch):
                with connection.cursor().copy("COPY plain FROM STDIN") as copy:
                    for n in range(start, start + batch):
                        copy.write_row((f"copy-{n}", f"l{n % 9_000}", f"i{n % 3_500}", 1.0))
                connection.commit()

    return count / seconds(run)


if __name__ == "__main__":
    url = os.environ["THETATRACK_DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:")
    app.state.engine = sa.create_engine(url, pool_size=20)
    uvicorn.run(app, port=int(sys.argv[1]), log_level="warning")
