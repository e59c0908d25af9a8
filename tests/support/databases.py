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

FEATURES = {
    "MariaDB": ("mysql", "version() like '%MariaDB%'"),
    "MySQL": ("mysql", "version() not like '%MariaDB%'"),
    "MySQL 9": ("mysql", "version() not like '%MariaDB%' and version() not like '8.%'"),
    "ICU": ("postgresql", "exists (select from pg_collation where collprovider = 'i')"),
    **{
        f"PostgreSQL {major}": ("postgresql", f"current_setting('server_version_num')::int >= {major}0000")
        for major in range(14, 19)
    },
}
"""What only some servers have, each with the SQL that tests for it. A version stands for later ones too."""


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
            # MariaDB's default, which unlike MySQL's lets a test store a zero date.
            init_command="set sql_mode = 'STRICT_TRANS_TABLES,ERROR_FOR_DIVISION_BY_ZERO,ANSI_QUOTES'",
        )

    def run(self, *statements):
        """The rows of the last statement."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                try:
                    cursor.execute(statement)
                except psycopg.errors.FeatureNotSupported as error:
                    if "ICU is not supported" in str(error):  # As in conda-forge's PostgreSQL 13.
                        pytest.skip("It needs ICU.")
                    raise
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else None

    def set_default(self, setting):
        """Give a setting to this PostgreSQL database, and end its sessions, which a pooler would keep."""
        admin, name = Database(self.dialect, server("REDRIVE_TEST_POSTGRESQL")), urlsplit(self.url).path[1:]
        admin.run(f"alter database {name} set {setting}")
        while admin.run(f"select pg_terminate_backend(pid) from pg_stat_activity where datname = '{name}'"):
            pass

    def has(self, feature):
        """Say whether the server has one of `FEATURES`."""
        dialect, test = FEATURES[feature]
        return self.dialect == dialect and bool(self.run(f"select {test}")[0][0])

    def needs(self, feature):
        """Skip the test on a server without it. scripts/test-versions has a server for each."""
        if not self.has(feature):
            pytest.skip(f"It needs {feature}.")


def server(variable):
    """Return a server's address."""
    if variable not in os.environ:
        missing(f"{variable} is not set: use scripts/test")
    return os.environ[variable]


def missing(reason):
    """Skip the test for want of a server, or in CI fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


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
