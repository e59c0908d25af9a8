from contextlib import ExitStack

import pytest

from tests.replication.copying import Copying
from tests.support.databases import empty_database


@pytest.fixture
def between(bench, tmp_path):
    """Makes a source and a target of these dialects."""
    with ExitStack() as stack:

        def make(source, target):
            ends = []
            for name, dialect in (("source", source), ("target", target)):
                (tmp_path / name).mkdir()
                ends.append(stack.enter_context(empty_database(dialect, tmp_path / name)))
            return Copying(bench, *ends)

        yield make


@pytest.fixture(
    params=[("sqlite", "postgresql"), ("postgresql", "mysql"), ("mysql", "sqlite")], ids="-to-".join
)
def copying(request, between):
    """Each kind of database once as the source, and once as the target."""
    return between(*request.param)


@pytest.fixture
def local(between):
    """For what does not depend on the kind of database."""
    return between("sqlite", "sqlite")
