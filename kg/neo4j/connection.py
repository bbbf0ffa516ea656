"""Reaching a Neo4j server: its address, credentials, timeouts and errors. No message holds a password."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, LiteralString, TypeVar

import neo4j
from neo4j import exceptions

from ..errors import InputError, KbgroundError, UnavailableError

T = TypeVar("T")

_ADDRESS = re.compile(r"(?:neo4j|bolt)(?:\+ssc|\+s)?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?")
_CONNECT_SECONDS = 5
_TRANSACTION_SECONDS = 600
# A write waits for a server that is restarting; a read has someone waiting for it.
_WRITE_RETRY_SECONDS = 60
_READ_RETRY_SECONDS = 0

# Without a handler Python prints the driver's log, which repeats what the errors below say.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


def _checked(address: str) -> str:
    """A refused address is not quoted, as it may hold a password."""
    address = address.lower().removesuffix("/")
    parts = _ADDRESS.fullmatch(address)
    if not parts or int(parts[1] or 0) > 65535:
        raise InputError(
            "a Neo4j address is neo4j://HOST[:PORT] or bolt://HOST[:PORT], and nothing more; the rest comes "
            "from NEO4J_USERNAME, NEO4J_PASSWORD and NEO4J_DATABASE"
        )
    return address


class Connection:
    def __init__(self, address: str) -> None:
        self.address = _checked(address)
        self.database = os.environ.get("NEO4J_DATABASE") or None
        password = os.environ.get("NEO4J_PASSWORD")
        self._driver = neo4j.GraphDatabase.driver(
            self.address,
            auth=(os.environ.get("NEO4J_USERNAME") or "neo4j", password) if password else None,
            connection_timeout=_CONNECT_SECONDS,
            connection_acquisition_timeout=2 * _CONNECT_SECONDS,
            liveness_check_timeout=1,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )

    def close(self) -> None:
        self._driver.close()

    @contextmanager
    def session(self, **settings: Any) -> Iterator[neo4j.Session]:
        # Bookmarks make a cluster's readers wait for what this process wrote.
        bookmarks = self._driver.execute_query_bookmark_manager
        try:
            with self._driver.session(
                database=self.database, bookmark_manager=bookmarks, **settings
            ) as session:
                yield session
        except (exceptions.Neo4jError, exceptions.DriverError) as error:
            raise self._explained(error) from None

    def read(self, query: LiteralString, **parameters: Any) -> Any:
        """The one value that the query returns, or None if it returns no row."""

        @neo4j.unit_of_work(timeout=_TRANSACTION_SECONDS)
        def work(transaction: neo4j.ManagedTransaction) -> Any:
            return value(transaction, query, **parameters)

        with self.session(
            max_transaction_retry_time=_READ_RETRY_SECONDS, initial_retry_delay=0.05
        ) as session:
            return session.execute_read(work)

    def write(self, work: Callable[[neo4j.ManagedTransaction], T]) -> T:
        """Run `work` in one transaction. It may run again, so doing it twice must do no harm."""
        timed = neo4j.unit_of_work(timeout=_TRANSACTION_SECONDS)(work)
        with self.session(
            max_transaction_retry_time=_WRITE_RETRY_SECONDS, retry_delay_multiplier=1.1
        ) as session:
            try:
                return session.execute_write(timed)
            except exceptions.IncompleteCommit:  # The driver cannot know that a second try is safe.
                return session.execute_write(timed)

    def _explained(self, error: exceptions.Neo4jError | exceptions.DriverError) -> KbgroundError:
        server = f"Neo4j at {self.address}"
        if isinstance(error, exceptions.DriverError):
            return UnavailableError(
                f"cannot reach {server}; check the address and that the server is running"
            )
        if isinstance(error, exceptions.AuthError) or "AuthenticationRateLimit" in error.code:
            return KbgroundError(f"{server} refused the login; check NEO4J_USERNAME and NEO4J_PASSWORD")
        if isinstance(error, exceptions.DatabaseError):
            return KbgroundError(
                f"{server} failed; check its disk space and log: {first_line(error.message)}"
            )
        kind = UnavailableError if isinstance(error, exceptions.TransientError) else KbgroundError
        return kind(f"{server} failed: {first_line(error.message)}")


def first_line(message: str) -> str:
    return message.strip().partition("\n")[0]


def value(transaction: neo4j.ManagedTransaction, query: LiteralString, **parameters: Any) -> Any:
    record = transaction.run(query, parameters).single()
    return record[0] if record else None
