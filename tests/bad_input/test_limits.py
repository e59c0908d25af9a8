"""Past each stated limit comes a clear refusal, from a process with a cap on its memory and time."""

from contextlib import closing, suppress

import pytest

from tests.bad_input import bombs, capped
from tests.bad_input.bombs import MIB
from tests.support.serving import serve  # noqa: F401

RECORD, COLUMNS, DEPTH = "64 MiB", "2,000", "100 deep"
SPACES = f'<text:s text:c="{60 * MIB}"/>'
SHARED = '<c t="s"><v>0</v></c>'


def keys(count):
    return ("{" + ",".join(f'"{n}":0' for n in range(count)) + "}").encode()


FILES = {
    "endless line.csv.gz": (RECORD, lambda: bombs.gzipped(b"a,b\n1,2\n3,", b"x", 2_000)),
    "endless quote.csv.gz": (RECORD, lambda: bombs.gzipped(b'a,b\n1,"', b"some, text\n", 2_000)),
    "endless header.csv.gz": ("1 MiB", lambda: bombs.gzipped(b"", b"a,", 2_000)),
    "wide header.csv": (COLUMNS, lambda: ",".join(f"c{n}" for n in range(100_000)) + "\n1\n"),
    "wide line.csv.gz": ("cells", lambda: bombs.gzipped(b"a,b\n1,2\n", b"12,", 48, b"1\n")),
    "endless line.jsonl.gz": (RECORD, lambda: bombs.gzipped(b'{"a": "', b"x", 2_000)),
    "wide line.jsonl": (COLUMNS, lambda: keys(100_000)),
    "deep line.jsonl.gz": (DEPTH, lambda: bombs.gzipped(b'{"a": 1}\n{"a":', b"[", 4)),
    "endless object.json.gz": ("64 MiB", lambda: bombs.gzipped(b"{", b'"a": 1, ', 2_000)),
    "long record.json.gz": (RECORD, lambda: bombs.gzipped(b'[{"a": "', b"x", 65, b'"}]')),
    "deep document.json.gz": ("nested", lambda: bombs.gzipped(b"", b"[", 4)),
    "deep record.json": (DEPTH, lambda: '[{"a": 1}, {"a": ' + "[" * 100 + "]" * 100 + "}]"),
    "wide.parquet": (COLUMNS, lambda: bombs.parquet({str(n): [1] for n in range(2_001)})),
    "long records.parquet": (RECORD, lambda: bombs.parquet({"a": bombs.repeated("x" * 65 * MIB, 100)})),
    "large.xlsx": ("1,024 MiB", lambda: bombs.stating(2**30 + 1, bombs.xlsx(""))),
    "understated.xlsx": ("damaged", lambda: bombs.stating(1_000, bombs.xlsx(" " * MIB))),
    "long cell.xlsx": (RECORD, lambda: bombs.xlsx(f"<c><v>{'x' * 65 * MIB}</v></c>")),
    "wide row.xlsx": ("row", lambda: bombs.xlsx("<c/>" * 12 * MIB)),
    "far cell.xlsx": ("address", lambda: bombs.xlsx('<c r="ZZZZZZZ2"><v>1</v></c>')),
    "shared text.xlsx": (RECORD, lambda: bombs.xlsx(SHARED * 2_000, f"<si><t>{'x' * MIB}</t></si>")),
    "entities.xlsx": ("damaged", lambda: bombs.xlsx("<c><v>&e10;</v></c>", prolog=bombs.entities(10))),
    "repeated cell.ods": (COLUMNS, lambda: bombs.ods("x", 10**12)),
    "repeated text.ods": (RECORD, lambda: bombs.ods("x" * MIB, 2_000)),
    "repeated spaces.ods": (RECORD, lambda: bombs.ods("x" + SPACES * 100)),
}
DEFINITIONS = {
    "aliases": ("100,000 values", bombs.aliases(12, "[*, *, *, *, *, *, *, *, *]", "x")),
    "merges": ("100,000 values", bombs.aliases(40, "{<<: *, b: *}", "{a: 1}")),
    "own alias": ("50 deep", "a: &a [*a]"),
    "brackets": ("50 deep", "a: " + "[\n" * 100_000),
    "long aliases": (
        "characters",
        bombs.aliases(4, "[*, *, *, *, *, *, *, *, *]", "${PATH}" + "x" * 200_000),
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_refused_with_its_limit(bench, name):
    limit, content = FILES[name]
    bench.write(name, content())
    bench.define("t", kind="import", tasks=[{"source": {"file": name}, "target": {"file": "out.jsonl"}}])
    assert limit in capped.complaint(bench)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_definition_is_refused_with_its_limit(bench, name):
    limit, text = DEFINITIONS[name]
    bench.write("integrations/t.yaml", f"kind: import\n{text}")
    assert limit in capped.complaint(bench)


def test_an_endless_or_compressed_webhook_body_is_refused(bench, serve):  # noqa: F811
    steps = [{"name": "all", "filter": "true"}]
    bench.define("hook", kind="flow", trigger={"webhook": {"token": "a-long-enough-token"}}, steps=steps)
    server, path = serve(), "/hooks/hook/a-long-enough-token"
    capped.cap(server.process.pid)
    with closing(server.connect()) as connection:
        with suppress(ConnectionError):  # The server may hang up once it has answered.
            connection.request("POST", path, (b" " * MIB for _ in range(200)))
        assert connection.getresponse().status == 413
    bomb = bombs.gzipped(b"", b" ", 1_100, b"{}")
    assert server.post(path, bomb, {"Content-Encoding": "gzip"}).status == 415
    assert server.post(path, b"[" * 10 * MIB).json == {"error": "The body is nested more than 100 deep."}
    assert server.post(path, {"fine": True}).json == {"run": 1}
