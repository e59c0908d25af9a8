"""Where the blocks fall never shows."""

import csv
import io
from unittest.mock import patch

from hypothesis import example, given, settings
from hypothesis import strategies as st

from redrive.connectors.files.formats.csv import reader
from redrive.connectors.files.formats.csv.grammar import grammar_of
from redrive.connectors.files.formats.reading import Reading, read_file
from redrive.connectors.files.formats.text import count_line_ends
from redrive.connectors.files.settings import SourceSettings
from tests.connectors.files.reading import Result

# Enough plain records to settle the file's layout, whatever follows.
START = "p,q,r\n" + "x,y,z\n" * 8

cells = st.text('ab,"\r\n é\ufeff\0\\', max_size=6) | st.just(
    "long enough for a vector\0, instruction\n to scan"
)
records = st.tuples(
    st.lists(cells, min_size=3, max_size=3) | st.lists(cells, max_size=5),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
sizes = st.integers(1, 60) | st.just(10_000)


def read(text, size, encoding="utf-8"):
    reading = Reading("data.csv", SourceSettings(file="data.csv", encoding=encoding), lambda note: None)
    with patch.object(reader, "BLOCK_BYTES", size):
        return Result(list(read_file(io.BytesIO(text.encode(encoding)), reading)), [])


def written(row, end, quoting):
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerow(row)
    return text.getvalue().removesuffix("\r\n") + end


def padded(row):
    return [*row, None, None][:3]


@settings(max_examples=200)
@given(st.lists(records, max_size=7), sizes, st.sampled_from(["utf-8", "utf-16"]))
@example([(["1", "a\r\nb", "2"], "\r\n", csv.QUOTE_MINIMAL)], 53, "utf-8")
def test_well_quoted_text_is_read_as_the_csv_module_reads_it(records, size, encoding):
    text = START + "".join(written(*record) for record in records)
    oracle, line, expected = csv.reader(io.StringIO(text, newline="")), 1, []
    for row in oracle:
        if line > 1 and "".join(row).strip():
            expected.append((line, row))
        line = oracle.line_num + 1

    result = read(text, size, encoding)
    assert result.lines == [line for line, _ in expected]
    assert result.rows == [padded(row) for _, row in expected]
    assert list(result.unreadable) == [at for at, (_, row) in enumerate(expected) if len(row) != 3]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'a,,""\n\r ', '","', '"\n', ",a,a\n"]), max_size=24).map("".join), sizes)
def test_any_text_is_read_as_it_would_be_one_record_at_a_time(rest, size):
    data, position, expected = (START + rest).encode(), len("p,q,r\n"), []
    while position < len(data):
        cells, end, misquoted = grammar_of(",").split(data, position)
        if "".join(cells).strip():
            text = data[position:end].decode().rstrip("\r\n") if misquoted or len(cells) != 3 else None
            expected.append((1 + count_line_ends(data[:position]), padded(cells), text))
        position = end

    result = read(START + rest, size)
    texts = {at: fault.text for at, fault in result.unreadable.items()}
    assert [(line, result.rows[at], texts.get(at)) for at, line in enumerate(result.lines)] == expected
