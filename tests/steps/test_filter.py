import pytest

from redrive.definitions.section import Section
from redrive.model.errors import DefinitionError
from redrive.model.outcomes import FILTERED
from redrive.steps.filter import Filter, check_filter
from redrive.steps.rules import as_batch
from tests.values.snapshots import Saved, reader_of

SAVED = Saved({"Quantity": ["1", "0", "", "few"], "paid": ["yes", "no", "", "Y"], "day": ["2031-08-05"] * 4})


def filter_of(where):
    return Filter("where", Section({"where": where}), "where", reader_of(SAVED))


def exceptions(where):
    return filter_of(where).apply(as_batch(SAVED.table())).exceptions


def test_false_and_null_are_filtered_and_an_error_fails():
    found = exceptions("quantity > 0")
    assert (list(found), found[1], found[2]) == ([1, 2, 3], FILTERED, FILTERED)
    assert found[3][:3] == ("is not a number", 'Quantity "few" is not a number.', "Quantity")


def test_a_column_or_a_bare_boolean_is_a_condition():
    assert exceptions("paid") == {1: FILTERED, 2: FILTERED}
    assert exceptions(True) == {}
    assert len(exceptions(False)) == 4


def test_it_names_the_fields_that_it_reads():
    assert filter_of("paid and quantity > 0 and _file like 'o%'").reads == ("paid", "Quantity", "_file")


def test_what_can_never_be_a_condition_is_refused():
    with pytest.raises(DefinitionError, match="must be true or false, but gives a date"):
        filter_of("day::date")
    with pytest.raises(DefinitionError, match="must be an SQL expression"):
        check_filter(Section({"where": ["a"]}), "where")
    with pytest.raises(DefinitionError, match="one record at a time"):
        check_filter(Section({"where": "a = max(a)"}), "where")
