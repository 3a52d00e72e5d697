"""API keys. Only their hashes are stored; being random, they need no salt or stretching."""

import hashlib
import secrets

import sqlalchemy as sa

from app import clock
from app.store.tables import keys


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create(connection: sa.Connection) -> str:
    secret = f"tt_{secrets.token_urlsafe(32)}"
    connection.execute(keys.insert(), {"digest": digest(secret), "created": clock.now()})
    return secret


def any_stored(connection: sa.Connection) -> bool:
    return connection.execute(sa.select(keys).limit(1)).first() is not None


def is_stored(connection: sa.Connection, hashed: str) -> bool:
    return connection.execute(sa.select(keys).where(keys.c.digest == hashed)).first() is not None
