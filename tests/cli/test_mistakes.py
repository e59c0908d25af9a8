"""What a newcomer gets wrong first. Each message says what to do."""

import errno
import os
import socket
from pathlib import Path

import pytest

from redrive.definitions.folder import Folder
from redrive.model.errors import file_trouble


def said(answer):
    return " ".join((answer.out + answer.err).split())


@pytest.fixture
def closed_port():
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield taken.getsockname()[1]


@pytest.fixture
def load(redrive):
    Path("people.csv").write_text("id,name\n1,a\n")
    return lambda url: redrive(f"import people.csv --to {url} --table people")


def test_the_wrong_folder_is_not_only_told_to_start_a_project(redrive):
    assert "name it with -C" in said(redrive("runs"))


@pytest.mark.parametrize("database", ["postgresql", "mysql"], indirect=True)
def test_a_refused_login_and_a_server_that_is_down_get_their_own_advice(load, database, closed_port):
    assert "its password in .env" in said(load(database.url.replace("@", "x:wrong-one@")))
    assert "the server is running" in said(load(f"{database.dialect}://app@127.0.0.1:{closed_port}/shop"))


def test_an_import_with_a_corrected_url_takes_the_place_of_the_false_start(load, postgresql):
    assert load(f"{postgresql.url}_typo").code == 1
    assert load(postgresql.url).code == 0
    assert [path.name for path in Path("integrations").iterdir()] == ["people.yaml"]
    assert "_typo" not in Path("redrive.yaml").read_text()

    assert "people-2.yaml" in load("sqlite:///other.db").err  # This one has captured records.


def test_a_corrected_url_gets_the_name_and_variable_of_the_mistyped_one(load, closed_port):
    for user in ("ap:old", "app:new"):
        load(f"postgresql://{user}@127.0.0.1:{closed_port}/shop")
    assert Folder(Path()).connections == {
        "shop": f"postgresql://app:${{SHOP_PASSWORD}}@127.0.0.1:{closed_port}/shop"
    }
    assert Path(".env").read_text() == "SHOP_PASSWORD='new'\n"


@pytest.mark.parametrize("claim", ["written", "edited", "used"])
def test_a_connection_that_a_person_has_made_theirs_outlasts_a_false_start(load, closed_port, claim):
    url, settings = f"postgresql://app@127.0.0.1:{closed_port}/shop", Path("redrive.yaml")
    if claim == "written":
        settings.write_text(f"connections: {{shop: '{url}'}}\n")
    assert load(url).code == 1
    if claim == "edited":
        settings.write_text(settings.read_text().replace(f"{closed_port}/shop", f"{closed_port}/other"))
    if claim == "used":
        Path("integrations/copy.yaml").write_text("kind: replication\nsource: {connection: shop}\n")
    assert load("sqlite:///shop.db").code == 0
    assert list(Folder(Path()).connections) == ["shop", "shop_2"]


def test_a_false_start_that_has_been_edited_is_kept(load, postgresql):
    load(f"{postgresql.url}_typo")
    definition = Path("integrations/people.yaml")
    definition.write_text(edited := definition.read_text() + "owner: sales\n")
    assert load(postgresql.url).code == 0
    assert definition.read_text() == edited


def test_the_list_says_that_notices_cannot_go_out(redrive, shop):
    with (shop.root / "redrive.yaml").open("a") as settings:
        settings.write("notify: ['${NO_SUCH_URL}']\n")
    assert "Notices cannot go out: redrive.yaml line 2: NO_SUCH_URL is not set" in redrive("list").out


@pytest.mark.parametrize(
    ("url", "advice"),
    [("${NO_SUCH_URL}", "NO_SUCH_URL is not set"), ("smtp://me:hunter-two@example.com", "write mailtos://")],
)
def test_check_finds_a_notice_that_could_never_be_sent(redrive, shop, url, advice):
    with Path("redrive.yaml").open("a") as settings:
        settings.write(f"notify: ['{url}']\n")
    answer = redrive("check")
    assert (answer.code, advice in said(answer), "hunter-two" in said(answer)) == (2, True, False)


def test_a_replay_says_when_autoreplay_has_the_records(redrive, shop):
    with Path("integrations/orders.yaml").open("a") as definition:
        definition.write("autoreplay: {errors: all}\n")
    redrive("run orders")
    answer = said(redrive("replay 1"))
    assert "Autoreplay has 3 records" in answer
    assert "redrive cancel 1" in answer


def test_the_list_shows_that_a_schedule_has_been_understood(redrive, shop):
    assert "NEXT RUN" not in redrive("list").out
    with Path("integrations/orders.yaml").open("a") as definition:
        definition.write("schedule: {cron: '0 2 * * *'}\n")
    assert "NEXT RUN" in redrive("list").out


@pytest.mark.parametrize(
    ("code", "advice"), [(errno.EACCES, "may write to"), (errno.EROFS, "disk"), (errno.ENOSPC, "Free some")]
)
def test_a_folder_that_cannot_be_written_gets_advice(code, advice):
    assert advice in file_trouble(OSError(code, os.strerror(code)))


def test_a_number_with_a_currency_sign_is_told_of_mappings(redrive, shop):
    shop.orders("1,$20", "2,30 €", "3,5%", "4,many", "5,$")
    assert "5 failed" in said(redrive("run orders"))
    records = redrive("records 1 --json").lines
    assert ["replace()" in each["error"]["message"] for each in records] == [True] * 2 + [False] * 3
    assert len(redrive("causes --json").lines) == 1


def test_a_mistyped_file_leaves_the_definition_alone_and_a_mask_is_taken(load, redrive):
    load("sqlite:///shop.db")
    answer = redrive("import peple.csv --to shop --table people")
    assert (answer.code, "There is no file peple.csv" in said(answer)) == (2, True)
    assert "people.csv" in Path("integrations/people.yaml").read_text()
    assert redrive("import p*.csv --to shop --table others").code == 0


def test_an_import_says_when_it_makes_the_table(load):
    assert "people is a new table" in said(load("sqlite:///shop.db"))
    Path("people.csv").write_text("id,name\n2,b\n")
    assert "is a new table" not in said(load("sqlite:///shop.db"))


def test_a_csv_in_the_encoding_of_windows_needs_no_editor(redrive):
    Path("people.csv").write_text("id;name\r\n1;Müller\r\n", encoding="cp1252")
    command = "import people.csv --to sqlite:///shop.db --table people"
    assert "--encoding" in said(redrive(command))
    assert redrive(f"{command} --encoding cp1252").code == 0
    assert redrive("show 2 people:1 --json").json["values"]["name"] == "Müller"


def test_check_finds_a_schema_that_is_missing(redrive, shop, postgresql):
    Path("redrive.yaml").write_text(f"connections: {{shop: 'sqlite:///shop.db', far: '{postgresql.url}'}}\n")
    Path("integrations/copy.yaml").write_text(
        "kind: replication\nsource: {connection: shop}\ntarget: {connection: far, schema: Raw}\n"
    )
    assert 'There is no schema "Raw"' in said(redrive("check copy"))
    postgresql.run('create schema "Raw"')
    assert redrive("check copy").code == 0


def test_a_sqlite_file_that_cannot_be_opened_is_not_blamed_on_memory(load):
    Path("shop.db").mkdir()
    assert "Cannot open sqlite:///shop.db. Check that" in said(load("sqlite:///shop.db"))


@pytest.mark.parametrize(
    ("command", "advice"),
    [("replay orders", "redrive runs --integration orders"), ("edit 1 orders:2 Unit price=2", "in quotes")],
)
def test_a_misspelled_argument_is_told_its_form(redrive, shop, command, advice):
    answer = redrive(command)
    assert (answer.code, advice in said(answer)) == (2, True)


def test_a_bare_value_is_told_the_keys_that_it_could_go_under(redrive, shop):
    with Path("integrations/orders.yaml").open("a") as definition:
        definition.write("schedule: 0 2 * * *\n")
    assert "Its keys are cron, timezone, every." in said(redrive("check"))


def test_a_small_backup_does_not_look_empty(redrive, after_a_run):
    assert " kB)" in said(redrive("backup all.zip"))
