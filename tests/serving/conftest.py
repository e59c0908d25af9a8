import pytest

from tests.support.api import api  # noqa: F401
from tests.support.serving import serve  # noqa: F401


@pytest.fixture
def flow(bench, api):  # noqa: F811
    """Defines a flow that posts each event's `n` to the API, in a collection of the flow's own name."""
    bench.connect(api=api.url)

    def define(name="orders", webhook=None, **options):
        request = {"connection": "api", "method": "POST", "path": f"/{name}", "json": {"n": "event.n"}}
        trigger = {"webhook": webhook or {"token": "sesame"}}
        bench.define(name, kind="flow", trigger=trigger, steps=[{"name": "post", "http": request}], **options)

    return define
