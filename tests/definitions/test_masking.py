"""A secret that is written out in a file appears in no other copy of it."""

import re

import pytest

from redrive.definitions import document
from redrive.definitions.masking import mask, secrets_in, unmask

WRITTEN_OUT = [
    "trigger: {webhook: {token: hunter2}}\n",
    "trigger:\n  webhook:\n    secret: 'hunter2 # and more'  # from the shop\n",
    "notify: [slack://hunter2/a, 'mailto://me:hunter2@example.com']\n",
    "notify:\n  - slack://hunter2/a\n",
    "steps:\n- {name: a, notify: {to: 'slack://hunter2', text: hi}}\n",
    "steps:\n- http: {headers: {Authorization: Bearer hunter2, X-Api-Key: hunter2}}\n",
    "steps:\n- http: {path: '/a?api_key=hunter2&id={event.id}'}\n",
    """steps:\n- http: {params: {token: "'hunter2'"}, json: {api_key: {constant: hunter2}}}\n""",
    "source:\n  config:\n    private_key: |\n      hunter2\n      hunter2\n  stream: a\n",
    "source: {config: {dsn: 'postgresql://app:hunter2@db/shop'}}\n",
    "source: {singer: tap-shop --api-key hunter2 --verbose}\n",
    "source: {singer: [tap-shop, --token, hunter2, '--password=hunter2']}\n",
    "source:\n  singer:\n    - tap-shop\n    - --token\n    - hunter2\n",
    "source: {singer: env SHOP_TOKEN=hunter2 tap-shop}\n",
    "source: {config: {dsn: 'host=db password=hunter2', odbc: 'Uid=a;Pwd=hunter2', consumer_key: hunter2}}\n",
    "owner: &key hunter2\ntrigger: {webhook: {token: *key}}\n",
    "trigger: {webhook: {tokn: hunter2}, secret: hunter2}\nnotfy: slack://hunter2\n",
    "connections: {a: 'mysql://me:hunter2@db/a', b: {url: 'sftp://me@b', password: hunter2}}\n",
    "kind: flow\n# token: hunter2\n# notify: slack://hunter2\n",
]


@pytest.mark.parametrize("text", WRITTEN_OUT)
def test_a_masked_file_is_valid_hides_the_secret_and_gives_it_back(text):
    masked = mask(text)
    assert "hunter2" not in masked
    assert document.parse(masked, "f").values.keys() == document.parse(text, "f").values.keys()
    assert mask(masked) == masked
    assert unmask(f"# edited\n{masked}", text) == f"# edited\n{text}"


@pytest.mark.parametrize("text", [each for each in WRITTEN_OUT if not re.search("&key|tokn", each)])
def test_a_broken_file_is_masked_too(text):
    broken = text + "steps: [\n"
    assert "hunter2" not in mask(broken)
    assert unmask(mask(broken), broken) == broken


@pytest.mark.parametrize(
    "text",
    [
        "trigger: {webhook: {token: '${HOOK_TOKEN}'}}\nnotify: ['${ALERT_URL}']\n",
        "tasks:\n- mapping: {token: upper(token), password: pw_hash}\n  key: [token]\n",
        "source: {paginate: {token: {field: next, param: cursor}}, config: {replication_key: id}}\n",
        "steps:\n- http: {headers: {Authorization: 'Bearer {login.body.token}'}, params: {token: a.token}}\n",
        "connections: {tokens: 'mysql://me@db/a', b: {url: 'sftp://me@b', key_file: key}}\n",
        "source: {singer: 'tap-secret-santa --token-file a.txt --token ${TOKEN}', stream: tokens}\n",
        "where: token=old_token\n",
        "# See https://wiki.example.com/orders\nkind: import\n",
    ],
)
def test_what_is_no_secret_is_shown_as_typed(text):
    assert mask(text) == text


def test_an_argument_is_a_secret_by_itself_since_a_tap_may_repeat_it():
    assert "hunter2" in secrets_in("source: {singer: tap-shop --token hunter2 --verbose}")


def test_the_ledger_keeps_no_written_out_secret(bench, lite):
    steps = [{"name": "a", "filter": "true"}]
    bench.define("orders", kind="flow", trigger={"webhook": {"token": "hunter2"}}, steps=steps)
    assert bench.project.run("orders", event=b"{}").revision
    assert b"hunter2" not in bench.state_bytes()
