import pytest

from tests.support.api import api  # noqa: F401
from tests.support.mail import mail  # noqa: F401


@pytest.fixture
def alerting(bench, lite, mail):  # noqa: F811
    """The integration `t`, whose column n takes only integers, in a project that sends mail."""
    lite.run("create table t (id text primary key, n integer)")
    bench.write(".env", f"ALERT_URL={mail.url}\n")
    bench.configure(notify=["${ALERT_URL}"], public_url="https://redrive.example.com/")
    bench.imports(operation="upsert")
    return bench
