"""The connection: opened, migrated, and handed out one transaction at a time."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Engine, Row, Select, create_engine, event, exc, make_url, tuple_
from sqlalchemy.orm import InstrumentedAttribute, Session

from db.errors import StoreError

BATCH = 500
UNUSABLE = "The database is locked, full, damaged or out of reach. Nothing was changed: try again."

logger = logging.getLogger(__name__)


class Database:
    """SQLite or PostgreSQL, at the newest schema."""

    def __init__(self, url: str | URL) -> None:
        try:
            self.engine = _engine(url)
            with self.engine.begin() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", "db:migrations")
                command.upgrade(config, "head")
        except CommandError as error:
            raise StoreError(f"The database was written by a newer release ({error}).") from error
        except ModuleNotFoundError as error:
            raise StoreError(f"The database driver {error.name} is missing: pip install '.[postgres]'.") from error
        except exc.SQLAlchemyError as error:
            raise StoreError(f"The database cannot be opened: {getattr(error, 'orig', error)}") from error

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """Everything in the block is on disk when it ends, or nothing is. Rows stay readable afterwards."""
        try:
            with Session(self.engine, expire_on_commit=False) as session, session.begin():
                yield session
        except exc.IntegrityError:
            raise
        except (exc.DatabaseError, exc.TimeoutError) as error:
            logger.error("The database failed: %s", getattr(error, "orig", error))
            raise StoreError(UNUSABLE) from error

    def in_batches(
        self, query: Select[*tuple[Any, ...]], *keys: InstrumentedAttribute[Any]
    ) -> Iterator[Row[*tuple[Any, ...]]]:
        """Rows by falling `keys`, which must be unique together and are added as the last columns.

        Each batch has a transaction of its own, so that a long read neither fills memory nor locks visitors out.
        """
        query = rest = query.add_columns(*keys).order_by(*(key.desc() for key in keys)).limit(BATCH)
        while True:
            with self.transaction() as session:
                batch = session.execute(rest).all()
            yield from batch
            if len(batch) < BATCH:
                return
            rest = query.where(tuple_(*keys) < batch[-1][-len(keys) :])

    def close(self) -> None:
        self.engine.dispose()


def _engine(url: str | URL) -> Engine:
    if make_url(url).get_backend_name() != "sqlite":
        return create_engine(url, pool_pre_ping=True, hide_parameters=True)

    # One long-lived connection with the default rollback journal: writers take turns, and it works on a mounted
    # bucket, where write-ahead logging and concurrent connections do not.
    engine = create_engine(url, pool_size=1, max_overflow=0, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # The driver would leave reads and migrations outside the transaction.
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")

    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine
