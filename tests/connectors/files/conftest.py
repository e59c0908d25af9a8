from contextlib import ExitStack
from functools import partial
from importlib import import_module

import pytest

from redrive.connectors.connection import Site
from redrive.definitions.section import Section
from tests.connectors.files import reading
from tests.connectors.files.places import bucket_place, folder_place
from tests.support.s3 import s3, s3_client, s3_endpoint  # noqa: F401
from tests.support.sftp import sftp  # noqa: F401


@pytest.fixture
def read(tmp_path):
    """Saves the content, if any, under the name, and reads that."""

    def read(content=None, name="data.csv", **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return reading.read_source(reading.connect(tmp_path), name, **options)

    return read


@pytest.fixture
def connect(tmp_path):
    """Opens connections that are closed when the test ends."""

    def connect(kind, settings, **site):
        module = import_module(f"redrive.connectors.files.{kind}")
        connection = module.connect(Section(settings), Site(tmp_path, tmp_path / ".state", **site))
        opened.callback(connection.close)
        return connection

    with ExitStack() as opened:
        yield connect


@pytest.fixture(params=["local", "sftp", "s3"])
def place(request, connect, tmp_path):
    if request.param == "local":
        return folder_place(partial(connect, "local", {}), tmp_path)
    server = request.getfixturevalue(request.param)
    opener = partial(connect, request.param, server.settings)
    return bucket_place(opener, server) if request.param == "s3" else folder_place(opener, server.root)
