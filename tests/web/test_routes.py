"""Every route of the console and the API, against a table of who may use it."""

import re
from itertools import product

import pytest
from fastapi.routing import iter_route_contexts

from redrive.web import app
from tests.support.site import ROLES
from tests.web.shop import SECRETS

TABLE = {
    "anybody": """
        GET /static/{name}
        GET POST /login
        GET /login/{secret}
    """,
    "viewer": """
        GET /
        GET /inbox
        GET /inbox/{id}
        GET /inbox/{id}/fix
        GET /integrations/{name}
        GET /integrations/{name}/log
        GET /integrations/{name}/model
        GET /integrations/{name}/model/last-sync-time
        GET /integrations/{name}/model/options
        GET /integrations/{name}/model/yaml
        GET /integrations/{name}/replays
        GET /jobs
        POST /logout
        GET /metrics
        GET POST /password
        GET /runs
        GET /runs/{id}
        GET /runs/{id}/records
        GET /runs/{id}/records/{label:path}
        GET /runs/{id}/snapshot
        GET /settings
        GET /settings/workers
        GET /api/autoreplay
        GET /api/backlog
        GET /api/causes
        GET /api/choices
        GET /api/connections
        GET /api/exports/causes
        GET /api/exports/integrations
        GET /api/exports/records
        GET /api/exports/runs
        GET /api/exports/workers
        GET /api/integrations
        GET /api/integrations/{name}
        GET /api/integrations/{name}/columns
        GET /api/integrations/{name}/cursors
        GET /api/integrations/{name}/definition
        GET /api/integrations/{name}/outline
        GET /api/jobs
        GET /api/jobs/{job}
        GET /api/me
        GET /api/openapi.json
        GET /api/outcomes
        GET /api/records
        GET /api/runs
        GET /api/runs/{run}
        GET /api/runs/{run}/causes
        GET /api/runs/{run}/records
        GET /api/runs/{run}/records/{record:path}
        GET /api/runs/{run}/records/{record:path}/attempts
        GET /api/runs/{run}/records/{record:path}/steps
        GET /api/workers
    """,
    "operator": """
        POST /autoreplay
        GET POST /dismiss
        POST /dismiss/review
        POST /integrations/{name}/reconcile
        POST /integrations/{name}/rehearse
        POST /integrations/{name}/repair
        POST /integrations/{name}/run
        POST /integrations/{name}/switch
        GET POST /replay
        POST /replay/review
        POST /replay/take-back
        POST /resolve
        POST /runs/{id}/cancel
        POST /runs/{id}/corrections
        POST /runs/{id}/records/{label:path}
        PUT /api/autoreplay
        POST /api/cancellations
        POST /api/checks
        POST /api/dismissals
        POST /api/integrations/{name}/off
        POST /api/integrations/{name}/on
        POST /api/integrations/{name}/reconcile
        POST /api/replays
        POST /api/resolutions
        POST /api/runs
        POST /api/runs/{run}/edits
        PATCH /api/runs/{run}/records/{record:path}
        POST /api/scope
    """,
    "admin": """
        GET POST /imports/new
        POST /imports/new/check
        POST /inbox/{id}/fix
        POST /integrations/{name}/model
        POST /integrations/{name}/model/last-sync-time
        POST /integrations/{name}/model/options
        POST /integrations/{name}/model/yaml
        POST /runs/{id}/purge
        GET /settings/audit
        POST /settings/connections/test
        GET POST /settings/tokens
        POST /settings/tokens/{name}/revoke
        GET POST /settings/users
        POST /settings/users/{name}/link
        POST /settings/users/{name}/remove
        POST /settings/users/{name}/role
        GET /api/audit
        GET /api/connections/{connection}/tables
        POST /api/connections/{connection}/test
        GET /api/exports/audit
        GET /api/exports/tokens
        GET /api/exports/users
        PUT /api/integrations/{name}/cursors
        PUT /api/integrations/{name}/definition
        POST /api/integrations/{name}/draft/mapping
        POST /api/integrations/{name}/draft/options
        POST /api/integrations/{name}/draft/problems
        POST /api/integrations/{name}/draft/replay
        POST /api/integrations/{name}/draft/run
        POST /api/proposals
        POST /api/publications
        POST /api/runs/{run}/purge
        GET POST /api/tokens
        DELETE /api/tokens/{token}
        POST /api/uploads
        GET POST /api/users
        DELETE /api/users/{user}
        POST /api/users/{user}/links
        PUT /api/users/{user}/password
        PUT /api/users/{user}/role
    """,
}
NEEDS = {
    (method, line.split()[-1]): role
    for role, lines in TABLE.items()
    for line in lines.strip().splitlines()
    for method in line.split()[:-1]
}
GUARDED = {route: role for route, role in NEEDS.items() if role != "anybody"}


def url(path, **values):
    """One that names nothing, unless told."""
    return re.sub(r"{(\w+)(:\w+)?}", lambda match: str(values.get(match[1], 999)), path)


def test_the_table_has_every_route_and_no_other(site):
    routes = iter_route_contexts(app.site(site.worker, "localhost").routes)
    assert {(method, route.path) for route in routes for method in route.methods} == set(NEEDS)


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer redrive_wrong"}], ids=["none", "wrong"])
def test_a_stranger_gets_nowhere(site, headers):
    stranger = site.stranger(headers=headers)
    for method, path in GUARDED:
        answer = stranger.request(method, url(path))
        if method == "GET" and not path.startswith(("/api/", "/metrics")):
            assert (answer.status_code, answer.headers["location"]) == (303, f"/login?next={url(path)}")
        else:
            assert (answer.status_code, list(answer.json())) == (401, ["error"]), (method, path)


@pytest.mark.parametrize("role", ROLES)
def test_a_role_may_use_its_own_routes_and_no_higher_ones(site, role):
    client = site.api(role)
    for (method, path), needed in GUARDED.items():
        status = client.request(method, url(path)).status_code
        allowed = ROLES.index(role) >= ROLES.index(needed)
        assert status not in (401, 403, 500) if allowed else status == 403, (method, path, status)


def test_no_change_is_made_by_a_cookie_alone_or_from_another_site(site):
    admin, other = site.session("admin"), site.session("viewer")
    own = admin.headers.pop("X-CSRF-Token")
    forgeries = [
        {},
        {"headers": {"X-CSRF-Token": other.headers["X-CSRF-Token"]}},
        {"headers": {"X-CSRF-Token": own, "Origin": "https://elsewhere.invalid"}},
    ]
    for (method, path), forgery in product([route for route in GUARDED if route[0] != "GET"], forgeries):
        answer = admin.request(method, url(path), **forgery)
        assert (answer.status_code, "Reload the page" in answer.text) == (403, True), (method, path)
    assert admin.post("/logout", data={"csrf": own}, headers={"Origin": site.url}).status_code == 303


def test_no_answer_holds_a_secret_and_reading_changes_nothing(site):
    admin, project = site.api(), site.bench.project
    before = project.accounts.audit(limit=1), project.activity()
    cause = project.causes(1)[0].id
    subjects = [("orders", 1, "orders:2"), ("events", 2, "events:1"), ("remote", 4, "orders:1")]
    urls = {
        url(path, name=name, run=run, id=cause if "inbox" in path else run, record=label, label=label, **more)
        for method, path in GUARDED
        for name, run, label in subjects
        for more in ({"connection": "down"}, {"connection": "literal"})
        if method == "GET"
    }
    answers = [admin.get(each) for each in sorted(urls)]
    assert (project.accounts.audit(limit=1), project.activity()) == before
    answers.append(admin.post("/api/checks"))
    for name in ("down", "literal", "crm"):
        answers.append(admin.post(f"/api/connections/{name}/test"))
        answers.append(admin.post("/settings/connections/test", data={"name": name}))
    assert sum(answer.is_success for answer in answers) > len(answers) * 2 / 3
    for answer in answers:
        assert answer.status_code != 500, answer.url
        for secret in (*SECRETS.values(), site.token("admin"), "$argon2"):
            assert secret not in f"{answer.text} {answer.headers}", answer.url
