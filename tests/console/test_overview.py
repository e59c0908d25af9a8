import re

from tests.support.pages import words
from tests.support.site import site  # noqa: F401


def test_an_empty_project_says_how_to_begin_and_has_its_own_assets(site):  # noqa: F811
    first = site.api("admin").get("/")

    assert "No integrations yet" in words(first)
    assert "Import a file" in words(first)
    assert "Import a file" not in words(site.api("viewer").get("/"))
    assets = set(re.findall(r'(?:src|href)="([^"]*\.(?:js|css|svg)[^"]*)"', first.text))
    assert len(assets) == 5
    for url in assets:
        assert "immutable" in site.stranger().get(url).headers["Cache-Control"]
    assert site.stranger().get("/static/pages.py").status_code == 404


def test_the_overview_tells_how_each_integration_stands(bench, lite, site):  # noqa: F811
    lite.run("create table t (n integer)")
    bench.imports(options={"owner": "<i>ops</i>", "schedule": {"cron": "0 15 * * *", "timezone": "UTC"}})
    bench.load("n\n1\nx\ny\n")
    bench.write("integrations/sales/typo.yaml", "kind: improt\n")
    bench.configure(notify=["${NO_SUCH_URL}"])

    page = site.api("viewer").get("/")

    assert "Unresolved records 2 In 1 integration." in words(page)
    assert "t Import <i>ops</i> Partial just now in 2 hours 2 On" in words(page)
    assert "sales typo Broken integrations/sales/typo.yaml" in words(page)
    assert "2031-08-05 1 succeeded 2 failed" in words(page)
    assert 'role="switch"' not in page.text
    for each in (page, site.api("viewer").get("/integrations/t")):
        assert len(re.findall("Notices cannot go out [^.]*.yaml line [0-9]+: NO_SUCH_URL", words(each))) == 1


def test_a_switch_returns_only_to_a_page_of_this_server(bench, lite, site):  # noqa: F811
    bench.imports()
    operator = site.session("operator")

    off = operator.post("/integrations/t/switch", data={"position": "off", "back": "/runs?name=t"})
    assert (off.headers["Location"], bench.project.is_on("t")) == ("/runs?name=t", False)
    assert "t is off." in operator.get("/").text
    assert "t is off." not in operator.get("/").text

    on = operator.post("/integrations/t/switch", data={"position": "on", "back": "//example.com"})
    assert (on.headers["Location"], bench.project.is_on("t")) == ("/", True)
