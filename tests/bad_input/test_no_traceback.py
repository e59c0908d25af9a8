"""Whatever is typed or read, Redrive's own parsing answers with a value or with an error of its own.

For a long search: `pytest tests/bad_input/test_no_traceback.py --hypothesis-profile long`.
"""

import copy
import io
import json
import socket
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from redrive.connectors.files.formats.reading import Reading, read_file
from redrive.connectors.files.settings import SourceSettings
from redrive.definitions import document
from redrive.definitions.folder import Folder
from redrive.definitions.reading import parse_type
from redrive.definitions.section import Section
from redrive.engine.connections import Connections
from redrive.engine.plans.route import routes_of
from redrive.model.errors import RedriveError
from redrive.model.selection import HistoryFilters, RecordFilters
from redrive.model.types import Field, Form
from redrive.steps.proposal import propose_columns
from tests.support.projects import workbench
from tests.values.snapshots import mapped, reader_of


def spliced(*parts, most=8):
    """Texts made mostly of pieces that mean something, since random ones are all refused at once."""
    piece = st.sampled_from([each for part in parts for each in part])
    return st.lists(st.one_of(piece, piece, piece, st.characters(codec="utf-8")), max_size=most).map("".join)


ODD = ["\0", "\x1c", "\n", "\u00a0", "\u2028", "\ufeff", "²", "٣", "１", "İ", "ß", "\\", "%", "'", '"']
DIGITS = [
    "0",
    "1",
    "9",
    "00",
    "12",
    "13",
    "24",
    "29",
    "31",
    "60",
    "123",
    "0000",
    "2031",
    "9999",
    "9" * 19,
    "9" * 5000,
]
NUMBERS = spliced(DIGITS, ODD, [*"+-.,eE _()$", "e308", "e-400", "e99999999999", "NaN", "inf", "0x"], most=6)
MOMENTS = [
    "0001-01-01",
    "9999-12-31",
    "2031-03-30",
    "31/12/9999",
    "1.1.0001",
    "00:00",
    "23:59:59",
    "02:30:00",
]
ZONES = ["Z", "+23:59", "-23:59", "+99", " UTC", " pm", ".999999999", "Feb", "september", "Mon", "W53"]
DATES = spliced(DIGITS[:-1], ODD, MOMENTS, MOMENTS, ZONES, "-/.:T ,", most=6) | st.builds(
    "{}{}{}{}".format, *map(st.sampled_from, (MOMENTS[:5], " T", MOMENTS[5:], ["", *ZONES[:7]]))
)
FORMATS = st.sampled_from(["DD/MM/YYYY", "%F %T%z", "%d %b %y %I:%M %p", "%Y%m%d", "%a %e %B %Y %H:%M:%S.%f"])
FORMS = st.sampled_from([Form.CELL, Form.SHEET, Form.JSON])


def read_as(type, cells, form, options):
    saved = {Field("a", form): [json.dumps(cell) for cell in cells] if form is Form.JSON else cells}
    with suppress(RedriveError):
        assert len(mapped("a", saved, parse_type(type), **options)) == len(cells)
        propose_columns(Section({}), reader_of(saved, **options))


@given(
    st.sampled_from(
        ["integer", "decimal", "decimal(38,10)", "decimal(60,2)", "float", "boolean", "uuid", "json"]
    ),
    st.lists(NUMBERS, min_size=1, max_size=5),
    FORMS,
    st.fixed_dictionaries({}, optional={"decimal": st.sampled_from(".,"), "trim": st.booleans()}),
)
def test_any_number(type, cells, form, options):
    read_as(type, cells, form, options)


@given(
    st.sampled_from(["date", "time", "timestamp", "instant"]),
    st.lists(DATES, min_size=1, max_size=5),
    FORMS,
    st.fixed_dictionaries(
        {},
        optional={
            "timezone": st.sampled_from(["Europe/Paris", "Pacific/Kiritimati", "Etc/GMT+12"]),
            "date_format": FORMATS | st.builds(str.__add__, FORMATS, spliced(ODD, "()[*+?|{", most=2)),
        },
    ),
)
def test_any_date(type, cells, form, options):
    read_as(type, cells, form, options)


@given(
    spliced(
        ODD,
        ',,,;;\t|""\n\n\n\r #',
        ["id", "ID", "_file", "column_2", "2031", "1.5", "sep=", "a@b.c"],
        most=30,
    ),
    st.sampled_from(["utf-8", "utf-8", "utf-8", "utf-16"]),
    st.fixed_dictionaries(
        {},
        optional={
            "header": st.sampled_from([False, 1, 3, ["a"], ["a", "A", ""]]),
            "separator": st.sampled_from(",; "),
            "encoding": st.sampled_from(["utf-16", "cp1252"]),
        },
    ),
)
def test_any_header(text, encoding, options):
    reading = Reading("t.csv", Section({"file": "t.csv", **options}).parse(SourceSettings), lambda note: None)
    with suppress(RedriveError):
        for piece in read_file(io.BytesIO(text.encode(encoding)), reading):
            assert len({field.name for field in piece.fields}) == piece.values.num_columns


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """With one run. Nothing that these tests make up may open a connection."""
    with workbench(tmp_path_factory.mktemp("any")) as bench, pytest.MonkeyPatch.context() as patch:
        for name in ("connect", "connect_ex"):
            patch.setattr(socket.socket, name, lambda *_: pytest.fail("It opened a connection."))
        bench.connect(db="sqlite:///a.db", other="sqlite:///b.db", api="http://127.0.0.1:9")
        bench.imports(target={"create": True}, source={"types": {"n": "integer"}})
        assert bench.load("n\n1\nx\n").counts.failed == 1
        yield bench.project


YAML = [
    *"-:[]{},#|>?!&* \n\t",
    ": ",
    "- ",
    "\n  ",
    "&a ",
    "*a ",
    "<<: ",
    "!!",
    "int ",
    "binary ",
    "---\n",
    "...\n",
]


@given(
    spliced(
        YAML,
        ODD,
        ["%YAML 1.1\n", "%YAML 1.3\n", "%TAG ", "a", "kind", '"\\U', '"\\ud800"', "FFFFFFFF"],
        most=14,
    )
)
@example("%YAML 1.3\n---\n")
@example('a: "\\UFFFFFFFF"')
def test_any_yaml(text):
    with suppress(RedriveError):
        assert isinstance(document.parse(text, "t.yaml").values, dict)


SAMPLES = document.parse((Path(__file__).parent / "definitions.yaml").read_text(), "definitions.yaml").values


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key), item
        yield from places(item, (*path, key))


PLACES = [(path, value) for path, value in places(SAMPLES) if len(path) > 1]
KEYS = st.sampled_from(sorted({path[-1] for path, _ in PLACES if isinstance(path[-1], str)}))
TEXTS = spliced(ODD, DIGITS, "{}()*/.-$ ,", ["${", "a", "d", "ms", "/s", "* * * * ", "event.", "../"], most=5)
VALUES = st.recursive(
    st.one_of(
        st.sampled_from([None, True, 0, -1, 1.5, 10**30]), TEXTS, st.sampled_from([v for _, v in PLACES])
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS | TEXTS, inner, max_size=2),
    max_leaves=3,
)


def compile_definition(project, definition):
    folder = Folder(project.root)
    with Connections(folder, dry_run=True) as connections:
        defined = folder.define("x", "integrations/x.yaml", json.dumps(definition, ensure_ascii=False))
        routes_of(defined, connections)
    if schedule := defined.settings.recurrence():
        schedule.after(now := datetime(2031, 8, 5, tzinfo=UTC), now)


@pytest.mark.parametrize("name", SAMPLES)
def test_the_sample_definitions_are_sound(project, name):
    compile_definition(project, SAMPLES[name])


@given(
    st.sampled_from([path for path, _ in PLACES]),
    st.sampled_from(["set", "set", "drop", "add"]),
    KEYS,
    VALUES,
)
def test_any_change_to_a_definition(project, path, change, key, value):
    parent = definition = copy.deepcopy(SAMPLES[path[0]])
    for step in path[1:-1]:
        parent = parent[step]
    if change == "drop":
        del parent[path[-1]]
    else:
        parent[key if change == "add" and isinstance(parent, dict) else path[-1]] = value
    with suppress(RedriveError):
        compile_definition(project, definition)


IDS = st.sampled_from([1, 1, 1, 0, -1, 2, 2**31, 2**70])
WORDS = spliced(
    ODD, DIGITS, MOMENTS, ZONES, ":,T/h", ["t", "t:", "all", "failed", "replay", "\ud800"], most=3
)
CHOICES = {"records": st.lists(WORDS, max_size=2), "job": IDS, "replay_of": IDS}
OF_RUNS = {*HistoryFilters.__optional_keys__, "status"}
FILTERS = st.lists(st.sampled_from(sorted(RecordFilters.__optional_keys__)), max_size=2).flatmap(
    lambda names: st.fixed_dictionaries({name: CHOICES.get(name, WORDS) for name in names})
)


@given(st.lists(IDS, max_size=2), FILTERS, st.none() | WORDS, st.none() | WORDS)
def test_any_selection(project, runs, filters, search, after):
    for ask in (
        lambda: list(project.records(*runs, search=search, **filters)),
        lambda: project.scope(*runs, **filters),
        lambda: project.history.records(*runs, after=after, **filters),
        lambda: project.history.causes(*runs, after=after, **filters),
        lambda: project.history.runs(after=after, **{k: filters[k] for k in filters.keys() & OF_RUNS}),
    ):
        with suppress(RedriveError):
            ask()
