import pytest

from tests.support.syncing import synced


@pytest.fixture
def sync(bench, tmp_path):
    """Between two SQLite files, for what does not depend on the kind of database."""
    with synced(bench, tmp_path) as sync:
        yield sync


@pytest.fixture(params=["sqlite-postgresql", "postgresql-mysql", "mysql-sqlite"])
def across(request, bench, tmp_path):
    """Each kind of database once on each side."""
    with synced(bench, tmp_path, *request.param.split("-")) as sync:
        yield sync
