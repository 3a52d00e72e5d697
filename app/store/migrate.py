"""Bringing a database to the current schema."""

import sqlalchemy as sa

from app.errors import InvalidError
from app.store.database import Database
from app.store.tables import REVISION

_MIGRATION_LOCK = 0x7468657461  # an arbitrary number that every process agrees on


def open_database(url: str) -> Database:
    """Connect and migrate. Several processes may do so at once."""
    database = Database(url)
    with database.turn_to_write(), database.connect() as connection:
        current = _revision(connection)
    if current != REVISION:
        _upgrade(database)
    return database


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))


def _upgrade(database: Database) -> None:
    # Alembic is slow to import, and most starts have nothing for it to do.
    from alembic import command, config, util

    settings = config.Config()
    settings.set_main_option("script_location", "migrations:.")
    with database.write() as connection:
        if not database.path:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        settings.attributes["connection"] = connection
        try:
            command.upgrade(settings, "head")
        except util.CommandError as error:
            raise InvalidError(
                f"the database is at revision {_revision(connection)}, which this release does "
                "not know; upgrade thetatrack"
            ) from error
