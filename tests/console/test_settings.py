import html
import os
import re

from tests.support.pages import exports, words
from tests.support.serving import eventually
from tests.support.site import site  # noqa: F401


def secret_in(response):
    return html.unescape(re.search(r'name="secret" value="([^"]+)"', response.text)[1])


def test_connections_are_tested_and_keep_their_secrets(bench, lite, site):  # noqa: F811
    lite.run("create table t (n integer)")
    bench.connect(crm={"url": site.url.replace("//", "//me:hunter2@"), "headers": {"Key": "hunter2"}})
    bench.connect(unset="${NO_SUCH_VARIABLE}")
    admin = site.api("admin")

    listed = admin.get("/settings")
    assert "db sqlite" in words(listed)
    assert "hunter2" not in listed.text
    assert words(admin.post("/settings/connections/test", data={"name": "db"})) == "Connected"
    assert "NO_SUCH_VARIABLE" in words(admin.post("/settings/connections/test", data={"name": "unset"}))
    assert not re.search("Test|Users|Tokens|Audit", words(site.api("operator").get("/settings")))
    eventually(lambda: f"Process {os.getpid()}" in words(admin.get("/settings/workers")))


def test_users_and_tokens_are_managed_and_the_audit_trail_tells(bench, site):  # noqa: F811
    admin, newcomer = site.session("admin"), site.stranger(follow_redirects=True)

    link = secret_in(admin.post("/settings/users", data={"name": "sam", "role": "viewer"}))
    assert newcomer.get(link).url.path == "/password"
    admin.post("/settings/users/sam/role", data={"role": "admin"})
    assert "No password yet" in words(newcomer.get("/settings/users"))
    admin.post("/settings/users/sam/remove")
    assert newcomer.get("/settings").url.path == "/login"

    token = secret_in(admin.post("/settings/tokens", data={"name": "ci", "role": "viewer"}))
    script = site.stranger(headers={"Authorization": f"Bearer {token}"})
    assert script.get("/api/runs").status_code == 200
    assert token not in admin.get("/settings/tokens").text
    admin.post("/settings/tokens/ci/revoke")
    assert script.get("/api/runs").status_code == 401

    trail = words(admin.get("/settings/audit?by=admin&action="))
    assert re.search("token.revoke ci.*token.create ci.*user.remove sam.*user.add sam", trail)


def test_each_list_exports_what_it_shows_as_csv_and_as_json(bench, lite, site):  # noqa: F811
    lite.run("create table t (n integer)")
    bench.imports("t")
    bench.load("n\n1\nx\n", "t")
    admin = site.session("admin")
    bench.project.accounts.create_token("ci", "viewer")
    eventually(bench.project.workers)
    for path, field, values in (
        ("/", "name", "t"),
        ("/inbox?run=1&integration=t&since=2000-01-01", "column", "n"),
        ("/integrations/t/log", "status", "partial"),
        ("/settings/workers", "process", str(os.getpid())),
        ("/settings/users", "name", "admin operator viewer"),
        ("/settings/tokens", "name", "ci"),
        ("/settings/audit?action=token.create", "subject", "ci"),
    ):
        as_csv, as_json = exports(admin, admin.get(path))
        assert [row[field] for row in as_csv] == [str(row[field]) for row in as_json] == values.split(), path
