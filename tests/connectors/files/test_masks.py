import hashlib
import os

import pytest

from redrive.definitions.section import Section
from redrive.model.errors import IntegrationError
from redrive.model.source import SourceFile
from tests.connectors.files.reading import connect


@pytest.fixture
def save(tmp_path):
    def save(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)

    return save


@pytest.mark.parametrize(
    ("mask", "names"),
    [
        ("in/*.csv", ["a.csv", "b [1].csv"]),
        ("in/b [1].*", ["b [1].csv"]),
        ("in/*/?.csv", ["x/a.csv"]),
        ("in/**/a.csv", ["a.csv", "x/a.csv", "x/y/a.csv"]),
        ("in/x/**", ["a.csv", "y/a.csv"]),
        ("in/x/a.csv", ["a.csv"]),
    ],
)
def test_files_load_in_name_order_without_hidden_ones(read, save, mask, names):
    files = ["b [1].csv", "a.csv", "a.txt", ".c.csv", "~$a.csv", "x/a.csv", "x/y/a.csv"]
    save({f"in/{name}": "id\n1\n" for name in files})
    assert [piece.file.name for piece in read(name=mask).pieces] == names


def test_only_a_mask_gathers(tmp_path):
    sources = [connect(tmp_path).source(Section({"file": file})) for file in ("a*.csv", "a.csv")]
    assert [source.gathers for source in sources] == [True, False]


def test_a_file_that_is_not_wanted_is_not_parsed(read, save):
    save({"a.csv": '"broken', "b.csv": "id\n1\n"})
    known = SourceFile("a.csv", hashlib.sha256(b'"broken').hexdigest())
    assert read(name="*.csv", wants=lambda file: file != known).rows == [["1"]]


def test_matching_nothing_is_noted_or_fails_on_request(read):
    assert read(name="in/*.csv").notes == ["No file matches in/*.csv: there is no folder in."]
    with pytest.raises(IntegrationError, match=r"No file matches \*\.csv\."):
        read(name="*.csv", if_none="fail")


def test_a_missing_file_fails_the_check(tmp_path):
    with pytest.raises(IntegrationError, match=r"There is no file a\.csv"):
        connect(tmp_path).source(Section({"file": "a.csv"})).check()


def test_a_folder_is_not_a_file(read, save):
    save({"in/a.csv": ""})
    with pytest.raises(IntegrationError, match=r"write in/\*\.csv"):
        read(name="in")


def test_fresh_files_wait(read, save, tmp_path):
    save({"a.csv": "id\n1\n", "b.csv": "id\n2\n"})
    os.utime(tmp_path / "a.csv", (0, 0))
    result = read(name="*.csv", min_age="1h")
    assert result.rows == [["1"]]
    assert "min_age" in result.notes[0]


@pytest.mark.parametrize("content", ["id\n1\n2\n", 'id,"'])
def test_a_file_that_changes_while_it_is_read_is_a_temporary_error(read, save, content):
    with pytest.raises(IntegrationError, match="changed while") as raised:
        read("id\n1\n", wants=lambda file: save({"data.csv": content}) or True)
    assert raised.value.temporary


def test_later_files_take_the_names_of_the_first(read, save):
    save({"a.csv": "Order ID,cost $,cost %\n1,2,3\n", "b.csv": "COST %;order_id;Cost$\n6;4;5\n"})
    assert read(name="*.csv").records[1] == {"Order ID": "4", "cost $": "5", "cost %": "6"}


def test_files_with_other_columns_are_refused(read, save):
    save({"a.csv": "id,name\n1,a\n", "b.csv": "id,title\n2,b\n"})
    with pytest.raises(IntegrationError, match=r'b\.csv .* as a\.csv: it has "title" and it lacks "name"'):
        read(name="*.csv")


def test_json_files_may_differ(read, save):
    save({"a.jsonl": '{"a": 1}', "b.jsonl": '{"b": 2}'})
    assert read(name="*.jsonl").records == [{"a": "1"}, {"b": "2"}]


@pytest.mark.parametrize("header", ["id,name\n", "id,name,\n"])
@pytest.mark.parametrize("body", ['2,"b,\nc"\n', "2,b,\n3,c,\n", "2,b,x\n", "2\n3,c\n", '2,"b\n3,c\n', "\n"])
def test_a_file_is_read_as_it_would_be_alone_after_one_with_its_header(read, save, header, body):
    save({"a.csv": f"{header}1,a\n", "b.csv": header + body})
    assert read(name="*.csv").pieces[1:] == read(name="b.csv").pieces
