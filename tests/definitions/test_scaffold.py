import stat
from pathlib import Path
from urllib.parse import quote

import pytest

from redrive.definitions import scaffold
from redrive.definitions.folder import Folder
from redrive.definitions.scaffold import create_project
from redrive.definitions.section import Section
from redrive.model.errors import UsageError

LOCAL = "sqlite:///shop.db"


@pytest.fixture
def root(tmp_path, monkeypatch):
    create_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def add_import(root, *given):
    return scaffold.add_import(Folder(root), *given)


def task(root, name):
    return Folder(root).definition(name).settings.tasks[0]


def url_of(root, name):
    return Folder(root).connection(task(root, name).target["connection"], Section({})).values["url"]


def edit(root, old, new):
    path = root / "integrations/orders.yaml"
    path.write_text(path.read_text().replace(old, new, 1))
    return path


def test_a_new_project_is_empty_and_keeps_its_secrets_out_of_git(tmp_path):
    (tmp_path / ".gitignore").write_text("build/")
    create_project(tmp_path)
    assert Folder(tmp_path).files == {}
    assert (tmp_path / ".gitignore").read_text() == "build/\n.env\n"


def test_a_project_is_never_overwritten(root):
    (root / "redrive.yaml").write_text("# mine")
    with pytest.raises(UsageError, match="already"):
        create_project(root)
    assert (root / "redrive.yaml").read_text() == "# mine"


def test_an_import_is_named_for_its_table_and_a_key_makes_it_upsert(root):
    assert add_import(root, Path("a.csv"), LOCAL, "orders", ("id", "line, no")) == "orders"
    written = task(root, "orders")
    assert written.source == {"file": "a.csv"}
    assert written.target == {"connection": "shop", "table": "orders", "create": True}
    assert (written.operation, written.key) == ("upsert", ("id", "line, no"))


@pytest.mark.parametrize("text", ["2031", "no", "a: b #c", "../up", 'q"uote', "crème", "sales.orders", "{x}"])
def test_odd_names_are_read_back_as_typed(root, text):
    name = add_import(root, Path(text), LOCAL, text)
    assert (task(root, name).source["file"], task(root, name).target["table"]) == (text, text)


def test_paths_start_where_they_were_typed_and_are_kept_from_the_root(root, monkeypatch):
    (root / "inbox").mkdir()
    monkeypatch.chdir(root / "inbox")
    add_import(root, Path("a.csv"), LOCAL, "near")
    add_import(root, root / "b.csv", f"sqlite:///{root}/far.db", "far")
    assert task(root, "near").source["file"] == "inbox/a.csv"
    assert url_of(root, "near") == "sqlite:///inbox/shop.db"
    assert task(root, "far").source["file"] == f"{root}/b.csv"
    assert url_of(root, "far") == f"sqlite:///{root}/far.db"


@pytest.mark.parametrize("password", ["plain", "p@ss/w:rd#1", 'it\'s \\ "${x}" 100%', "end\\", "a\\\\'b"])
def test_a_password_goes_to_a_private_file_and_comes_back_unchanged(root, password):
    url = f"postgresql://app:{quote(password, safe='')}@localhost/shop"
    add_import(root, Path("a.csv"), url, "orders")
    assert Folder(root).connections == {"shop": "postgresql://app:${SHOP_PASSWORD}@localhost/shop"}
    assert stat.S_IMODE((root / ".env").stat().st_mode) == 0o600
    assert url_of(root, "orders") == url


def test_a_password_in_the_query_is_a_secret_too(root):
    url = "postgresql://localhost/shop?password=s%26cret&user=app"
    add_import(root, Path("a.csv"), url, "orders")
    assert "cret" not in (root / "redrive.yaml").read_text()
    assert url_of(root, "orders") == url


def test_a_password_typed_again_corrects_the_first(root):
    add_import(root, Path("a.csv"), "postgresql://app:wrong@localhost/shop", "orders")
    assert add_import(root, Path("a.csv"), "postgresql://app:r@ght@localhost/shop", "orders") == "orders"
    assert url_of(root, "orders") == "postgresql://app:r%40ght@localhost/shop"


def test_a_variable_that_is_in_use_is_left_alone(root):
    (root / ".env").write_text("SHOP_PASSWORD=another")
    add_import(root, Path("a.csv"), "postgresql://app:mine@localhost/shop", "orders")
    assert (root / ".env").read_text().startswith("SHOP_PASSWORD=another\n")
    assert url_of(root, "orders") == "postgresql://app:mine@localhost/shop"


@pytest.mark.parametrize(
    "settings",
    [
        "# ours",
        "connections: # ours\n",
        "connections: null # ours",
        "connections: {} # ours\n",
        "{} # ours\n",
        "connections: {shop: 'sqlite:///other.db'} # ours\n",
        "connections:\n    # ours\n    shop:\n        url: sqlite:///other.db\n",
    ],
)
def test_a_connection_is_added_to_any_layout_and_comments_stay(root, settings):
    (root / "redrive.yaml").write_text(settings)
    add_import(root, Path("a.csv"), LOCAL, "orders")
    after = (root / "redrive.yaml").read_text()
    assert url_of(root, "orders") == LOCAL
    assert "# ours" in after
    assert after.count("other.db") == settings.count("other.db")


@pytest.mark.parametrize("again", [LOCAL, "sqlite:///./shop.db", "shop"])
def test_a_connection_is_reused_by_its_url_or_name(root, again):
    add_import(root, Path("a.csv"), LOCAL, "orders")
    before = (root / "redrive.yaml").read_text()
    add_import(root, Path("b.csv"), again, "customers")
    assert (root / "redrive.yaml").read_text() == before
    assert url_of(root, "customers") == LOCAL


def test_a_target_that_is_neither_name_nor_url_is_refused(root):
    with pytest.raises(UsageError, match="sqlite:///shop"):
        add_import(root, Path("a.csv"), "shop.db", "orders")


def test_a_key_can_be_added_later_and_then_stays(root):
    add_import(root, Path("monday.csv"), LOCAL, "orders")
    add_import(root, Path("tuesday.csv"), LOCAL, "orders", ("id",))
    add_import(root, Path("wednesday.csv"), LOCAL, "orders")
    assert (task(root, "orders").source["file"], task(root, "orders").key) == ("wednesday.csv", ("id",))


def test_the_next_file_changes_only_the_file_of_an_edited_definition(root):
    add_import(root, Path("monday.csv"), LOCAL, "orders")
    path = edit(root, "    # mapping:\n", "    mapping: {amount:   total}  # agreed\n")
    edited = path.read_text()
    assert add_import(root, Path("tuesday.csv"), LOCAL, "orders") == "orders"
    assert path.read_text() == edited.replace("monday", "tuesday")
    with pytest.raises(UsageError, match="has been edited"):
        add_import(root, Path("tuesday.csv"), LOCAL, "orders", ("id",))


def test_a_file_mask_is_never_replaced(root):
    add_import(root, Path("day-1.csv"), LOCAL, "orders")
    edit(root, "day-1.csv", '"day-*.csv"')
    assert add_import(root, Path("day-2.csv"), LOCAL, "orders") == "orders"
    with pytest.raises(UsageError, match=r"day-\*"):
        add_import(root, Path("other.csv"), LOCAL, "orders")
    assert task(root, "orders").source["file"] == "day-*.csv"


def test_the_same_table_in_another_database_is_another_integration(root):
    add_import(root, Path("a.csv"), LOCAL, "orders")
    assert [add_import(root, Path("a.csv"), "sqlite:///live.db", "orders") for _ in "12"] == ["orders-2"] * 2
    assert url_of(root, "orders") == LOCAL
