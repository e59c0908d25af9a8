"""An empty database for each test, on the servers that scripts/test starts."""

import os
import sqlite3
import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import psycopg
import pymysql
import pytest


@dataclass
class Database:
    dialect: str
    url: str

    def connect(self):
        """The driver's own connection, in autocommit."""
        if self.dialect == "sqlite":
            return sqlite3.connect(self.url.removeprefix("sqlite:///"), isolation_level=None, timeout=30)
        if self.dialect == "postgresql":
            return psycopg.connect(self.url, autocommit=True, prepare_threshold=None)
        url = urlsplit(self.url)
        return pymysql.connect(
            host=url.hostname,
            port=url.port,
            user=url.username,
            password=url.password or "",
            database=url.path[1:] or None,
            autocommit=True,
            init_command="set sql_mode = concat(@@sql_mode, ',ANSI_QUOTES')",
        )

    def run(self, *statements):
        """The rows of the last statement."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else None


def server(variable):
    """A server's address. A missing server is a skip, except in CI."""
    if variable not in os.environ:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{variable} is not set: use scripts/test")
    return os.environ[variable]


@contextmanager
def empty_database(dialect, folder):
    if dialect == "sqlite":
        yield Database(dialect, f"sqlite:///{folder}/target.db")
        return
    admin = Database(dialect, server(f"REDRIVE_TEST_{dialect.upper()}"))
    name = f"test_{uuid.uuid4().hex[:12]}"
    admin.run(f"create database {name}" + (" character set utf8mb4" if dialect == "mysql" else ""))
    try:
        yield Database(dialect, urlsplit(admin.url)._replace(path=f"/{name}").geturl())
    finally:
        admin.run(f"drop database {name}" + (" with (force)" if dialect == "postgresql" else ""))


def _fixture(name, *dialects):
    @pytest.fixture(name=name, params=dialects)
    def fixture(request, tmp_path):
        with empty_database(request.param, tmp_path) as database:
            yield database

    return fixture


database = _fixture("database", "sqlite", "postgresql", "mysql")
sqlite = _fixture("sqlite", "sqlite")
postgresql = _fixture("postgresql", "postgresql")
mysql = _fixture("mysql", "mysql")
