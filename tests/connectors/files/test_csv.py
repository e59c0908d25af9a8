import gzip

import pytest

from redrive.connectors.files.formats import text
from redrive.connectors.files.formats.csv import layout, reader
from redrive.model.errors import DefinitionError, IntegrationError

CLEAN = [{"id": "1", "name": "Smith, Ann", "price": "1,5"}, {"id": "2", "name": "Zoë", "price": "2,5"}]
BODY = 'id,name,price\n1,"Smith, Ann","1,5"\n2,Zoë,"2,5"\n'
SEMICOLONS = "id;name;price\n1;Smith, Ann;1,5\n2;Zoë;2,5\n"

WAYS_OF_SAVING = {
    "clean": (BODY, [2, 3]),
    "no last line end": (BODY.rstrip(), [2, 3]),
    "crlf": (BODY.replace("\n", "\r\n"), [2, 3]),
    "cr": (BODY.replace("\n", "\r"), [2, 3]),
    "mixed line ends": (BODY.replace("\n", "\r\n", 1).replace('5"\n', '5"\r', 1), [2, 3]),
    "doubled cr": (BODY.replace("\n", "\r\r\n"), [3, 5]),
    "bom before a quoted name": ("\ufeff" + BODY.replace("id", '"id"'), [2, 3]),
    "semicolons": (SEMICOLONS, [2, 3]),
    "tabs": (SEMICOLONS.replace(";", "\t"), [2, 3]),
    "bars": (SEMICOLONS.replace(";", "|"), [2, 3]),
    "sep line": ("sep=^\r\n" + SEMICOLONS.replace(";", "^"), [3, 4]),
    "quoted sep line": ('\ufeff"sep=;"\n' + SEMICOLONS, [3, 4]),
    "titles": ("Prices\nExported: 2031-08-05\nby Ann\n\n" + BODY, [6, 7]),
    "padded titles": ("Prices,,\nExported,2031-08-05,\n,,\n" + BODY, [5, 6]),
    "groups above the header": ("Person,Money,\n" + BODY, [3, 4]),
    "title with a comma": ("Prices, all shops\n" + SEMICOLONS, [3, 4]),
    "title with a stray quote": ('"Prices\n' + BODY, [3, 4]),
    "blank rows": ("\n" + BODY.replace("\n", "\n,,\n \n"), [5, 8]),
    "trailing separators": (BODY.replace("\n", ",\n"), [2, 3]),
    "several trailing separators": (SEMICOLONS.replace("\n", ";;;\n"), [2, 3]),
    "trailing separator in the header": (SEMICOLONS.replace("\n", ";\n", 1), [2, 3]),
    "trailing separators in the records": (SEMICOLONS.replace("5\n", "5;\n"), [2, 3]),
    "spaces around quotes": (BODY.replace(',"', ', "').replace('"\n', '" \n'), [2, 3]),
    "spaces in the header": (BODY.replace("id,name", " id , name\u00a0"), [2, 3]),
}


@pytest.mark.parametrize(("content", "lines"), WAYS_OF_SAVING.values(), ids=WAYS_OF_SAVING)
def test_each_way_of_saving_gives_the_clean_records_with_their_own_lines(read, content, lines):
    result = read(content)
    assert (result.records, result.lines, result.unreadable) == (CLEAN, lines, {})


def test_cells_are_saved_as_written(read):
    assert read('a,b,c,d\n00742, NA ,5" pipe,"say ""hi"""\n').rows == [
        ["00742", " NA ", '5" pipe', 'say "hi"']
    ]


def test_passing_over_titles_is_noted(read):
    assert "line 2" in read("Prices\n" + BODY).notes[0]
    assert read("\n" + BODY).notes == []


def test_the_header_of_a_joined_file_fails_as_a_record(read):
    result = read(BODY + "3,name,4\n\ufeff" + BODY)
    assert {at: fault.reason for at, fault in result.unreadable.items()} == {3: "repeats the header"}


def test_ragged_lines_do_not_make_decimal_commas_the_separator(read):
    result = read("a;b;c\n1,5;2,5;x\n1,5;2,5\n1,5;2,5;x;y\n1,2;3,4\n")
    assert (result.names, list(result.unreadable)) == (["a", "b", "c"], [1, 2, 3])


def test_ragged_lines_fail_in_their_place(read):
    result = read("a,b,c\n1,2,3,4\n5,6,7\n8,9\n")
    assert result.rows == [["1", "2", "3"], ["5", "6", "7"], ["8", "9", None]]
    assert result.lines == [2, 3, 4]
    assert {at: (fault.reason, fault.text) for at, fault in result.unreadable.items()} == {
        0: ("has more cells than the header", "1,2,3,4"),
        2: ("has fewer cells than the header", "8,9"),
    }


@pytest.mark.parametrize("rest", ["", "Bob,Paris\n"])
def test_an_overlong_line_is_not_taken_for_the_header(read, rest):
    result = read(f"name,city\nAnn,a,b,c,d\n{rest}")
    assert (result.names, list(result.unreadable)) == (["name", "city"], [0])


def test_an_unquoted_comma_is_not_taken_for_a_trailing_separator(read):
    assert list(read("id,name,note\n1,Ann,x\n2,Smith, Bob,\n3,Cy,\n").unreadable) == [1]


def test_a_value_past_the_trailing_separator_fails_its_record(read):
    result = read("id,name\n1,Ann,\n2\n3,Smith, Bob\n4,Di,\n5,Ed,\n")
    assert [fault.text for fault in result.unreadable.values()] == ["2", "3,Smith, Bob"]


@pytest.mark.parametrize("later", ["3,Cy,z", '3,"Cy",z', '3,"",z'])
def test_an_unclosed_quote_fails_its_own_line_only(read, later):
    result = read(f'id,name,note\n1,"Ann,x\n2,Bob,y\n{later}\n')
    assert [row[0] for row in result.rows] == ["1", "2", "3"]
    assert {at: fault.text for at, fault in result.unreadable.items()} == {0: '1,"Ann,x'}


@pytest.mark.parametrize("cell", ['"5" pipe', '"say "hi" now"', r'"say \"hi\""'])
def test_stray_quotes_are_never_dropped(read, cell):
    assert "quote" in read(f"id,name\n1,{cell}\n2,b\n").unreadable[0].reason


def test_two_stray_quotes_that_join_records_are_pointed_out(read):
    result = read('id,size,note\n1,a,x\n2,"b,x\n3,c,x\n4,12",x\n5,e,x\n')
    assert "line 3: a quoted cell runs over lines" in result.notes[0]
    assert read('id,address,note\n1,"1 High St,\nLeeds",x\n').notes == []


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("cost $,cost %,tag,tag", ["cost $", "cost %", "tag", "tag_2"]),
        ("tag,Tag,tag_2,_file", ["tag", "Tag_3", "tag_2", "_file_2"]),
        (",a,b,c", ["column_1", "a", "b", "c"]),
        ("a,,c,", ["a", "column_2", "c", "column_4"]),
        ('a,"unit\nprice",c,d', ["a", "unit price", "c", "d"]),
        ("2028,2029,2030,2031", ["2028", "2029", "2030", "2031"]),
    ],
)
def test_names_are_distinct(read, header, names):
    result = read(f"{header}\n1,2,3,4\n5,6,7,8\n")
    assert (result.names, len(result.rows)) == (names, 2)


def test_one_column_is_not_split_at_a_mark_in_its_values(read):
    assert read('tags\nred\n"a,b"\nblue|green\nred\n').rows == [["red"], ["a,b"], ["blue|green"], ["red"]]


def test_a_short_header_is_not_taken_for_a_title(read):
    with pytest.raises(IntegrationError, match="line 2: this looks like a record"):
        read("name\n1,Ann,5\n2,Bob,6\n")


def test_a_title_as_wide_as_the_table_is_passed_over_or_asked_about(read):
    assert read("Shop:,North\nExported,2031-08-05\n\nid,name\n1,Ann\n").records == [
        {"id": "1", "name": "Ann"}
    ]
    with pytest.raises(IntegrationError, match="line 1: either this line or line 3"):
        read("Shop,North\n\nid,name\n1,Ann\n2,Bob\n")


@pytest.mark.parametrize(
    "content",
    [
        "sales@example.com,Sales\nhelp@example.com,Help\n",
        "SKU-1,lamp\nSKU-2,rug\nSKU-30,shelf\n",
        "lamp,active\nrug,retired\nshelf,active\nstool,active\n",
    ],
)
def test_a_first_row_of_texts_that_reads_like_the_others_is_not_taken_for_the_header(read, content):
    with pytest.raises(IntegrationError, match="looks like a record"):
        read(content)


@pytest.mark.parametrize(
    "content", ["name,type\nname,text\nage,integer\n", "code,line1\nx,12 Quay\ny,Pier 3\n"]
)
def test_a_header_may_have_something_in_common_with_a_value(read, content):
    assert len(read(content).rows) == 2


def test_a_file_with_no_header_needs_the_option(read):
    with pytest.raises(IntegrationError, match=r"line 1: this looks like a record.*Set header"):
        read("1,Ann\n2,Bob\n")
    assert read(header=False).records[0] == {"column_1": "1", "column_2": "Ann"}
    assert read(header=["id", "name"]).records == [{"id": "1", "name": "Ann"}, {"id": "2", "name": "Bob"}]


def test_the_header_line_can_be_given(read):
    assert read("x,y\n\na,b\n1,2\n", header=3).records == [{"a": "1", "b": "2"}]
    with pytest.raises(IntegrationError, match=r"line 2: .* no header starts"):
        read(header=2)


def test_two_equally_good_separators_need_the_option(read):
    with pytest.raises(IntegrationError, match="Set separator"):
        read("last, first;age\nSmith, Ann;40\n")
    assert read(separator=";").rows == [["Smith, Ann", "40"]]


@pytest.mark.parametrize("content", ["a,b", "a,b\r\n\r\n", "Title\n\na;b\n"])
def test_a_header_alone_gives_one_empty_piece(read, content):
    result = read(content)
    assert (len(result.pieces), result.names, result.rows) == (1, ["a", "b"], [])


@pytest.mark.parametrize("content", ["", "\ufeff\n \n"])
def test_an_empty_file_is_noted(read, content):
    result = read(content)
    assert (result.pieces, result.notes) == ([], ["data.csv is empty."])


def test_other_bytes_name_the_line_and_the_option(read):
    with pytest.raises(IntegrationError, match=r"data.csv line 2: .*Set encoding"):
        read(b"id,name\n1,cr\xe8me\n")
    assert read(encoding="cp1252").rows == [["1", "crème"]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_bad_byte_far_into_the_file_has_its_own_line(read, monkeypatch, encoding):
    monkeypatch.setattr(layout, "HEAD_BYTES", 64)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 100)
    with pytest.raises(IntegrationError, match="line 202:"):
        read(b"id,name\r\n" + b'1,"a\r\nb"\r\n' * 100 + b"2,\x81\r\n", encoding=encoding)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_read_only_when_named(read, encoding):
    with pytest.raises(IntegrationError, match=r"line 1: .*Set encoding"):
        read("id,name\n1,Ann\n".encode(encoding))
    assert read(encoding=encoding).records == [{"id": "1", "name": "Ann"}]


def test_a_file_marked_as_utf_8_is_not_read_as_something_else(read):
    with pytest.raises(IntegrationError, match="marked as UTF-8"):
        read("\ufeff" + BODY, encoding="cp1252")


def test_gzip_is_unpacked_and_must_be_whole(read):
    packed = gzip.compress(BODY.encode(), mtime=0)
    assert read(packed, "data.csv.gz").records == CLEAN
    with pytest.raises(IntegrationError, match="cut short"):
        read(packed[:-5], "data.csv.gz")


def test_a_workbook_under_the_wrong_name_is_named(read):
    with pytest.raises(IntegrationError, match="not csv but a zip archive"):
        read(b"PK\x03\x04 and so on")


@pytest.mark.parametrize("record", ["1," + "x" * 2_000, '1,"x\n' + "2,y\n" * 500])
def test_a_record_past_the_limit_is_refused(read, monkeypatch, record):
    for module in (reader, text):
        monkeypatch.setattr(module, "MAX_RECORD_BYTES", 1_000)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 100)
    with pytest.raises(IntegrationError, match="line 3: the record is over the limit"):
        read(f"a,b\n0,w\n{record}\n")


def test_short_lines_under_a_wide_header_come_in_smaller_pieces(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_CELLS", 300)
    result = read("a,b,c,d,e,f\n" + "v,w,x,y,z,0\n" * 60 + "1\n" * 500)
    assert result.lines == list(range(2, 562))
    assert max(piece.values.num_rows for piece in result.pieces) <= 50


def test_columns_past_the_limit_are_refused(read):
    assert len(read(",".join(f"c{n}" for n in range(2_000))).names) == 2_000
    with pytest.raises(IntegrationError, match="2,001 columns"):
        read(",".join(f"c{n}" for n in range(2_001)))


@pytest.mark.parametrize(
    "option",
    [
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"separator": "ab"},
        {"header": 0},
        {"sheet": "A"},
        {"format": "doc"},
    ],
)
def test_a_bad_option_is_a_definition_error_that_names_it(read, option):
    with pytest.raises(DefinitionError, match=next(iter(option))):
        read(BODY, **option)


@pytest.mark.parametrize(
    ("top", "line"),
    [
        ("Report,Sales\nBy,Ann\n\n", 4),
        ("Report,Sales,\nDate,2031-08-05,\n,,\n", 4),
        ("Report,Sales,\nBy,Ann,\n", 3),
        ("# by Ann, Bob, Cy\n# for north, south, east\n", 3),
    ],
)
def test_lines_above_the_table_are_not_taken_for_its_header_and_records(read, top, line):
    with pytest.raises(IntegrationError, match=f"line 1: either this line or line {line} "):
        read(top + BODY)
    assert read(header=line).records == CLEAN


def test_a_few_overlong_lines_after_a_blank_one_fail_alone(read):
    result = read("name,city\nAnn,Rome\nBob,Oslo\nCy,Bern\nDi,Riga\n\nEd,Leeds,UK\nFlo,York,UK\n")
    assert list(result.unreadable) == [4, 5]
