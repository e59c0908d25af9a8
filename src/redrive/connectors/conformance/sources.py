"""The promises of a source."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pytest

from redrive.connectors.conformance.samples import AWKWARD, as_text, row, rows
from redrive.connectors.conformance.subjects import SourceSubject
from redrive.connectors.conformance.trial import SourceTrial, records_of
from redrive.model.errors import DefinitionError, IntegrationError
from redrive.model.source import Capture, Tabular, tracking_of
from redrive.model.types import Field


class SourceSuite:
    """Subclass it under a name that starts with `Test`, with a fixture `subject` for an empty source."""

    @pytest.fixture
    def trial(self, subject: SourceSubject, tmp_path: Path) -> Iterator[SourceTrial]:
        with ExitStack() as opened:
            yield SourceTrial(subject, tmp_path, opened)

    def test_no_value_changes_and_reading_uses_nothing_up(self, trial: SourceTrial) -> None:
        trial.subject.fill(AWKWARD)
        trial.open().check()
        assert as_text(records_of(trial.read())) == as_text(AWKWARD)
        assert as_text(records_of(trial.read())) == as_text(AWKWARD)

    def test_many_records_arrive_once_and_in_order_in_sound_pieces(self, trial: SourceTrial) -> None:
        given = rows(f"{number:04}" for number in range(1_001))
        trial.subject.fill(given)
        pieces = trial.read()

        assert as_text(records_of(pieces)) == as_text(given)
        known: dict[str, Field] = {}
        for piece in pieces:
            assert piece.values.schema == pa.schema([(field.name, pa.string()) for field in piece.fields])
            assert all(known.setdefault(field.name, field) == field for field in piece.fields)
            if piece.lines is not None:
                assert (piece.lines.type, len(piece.lines)) == (pa.int64(), piece.values.num_rows)

    def test_an_empty_source_is_no_error(self, trial: SourceTrial) -> None:
        trial.subject.fill([])
        assert sum(piece.values.num_rows for piece in trial.read()) == 0

    def test_an_unreadable_record_fails_alone_and_keeps_its_text(self, trial: SourceTrial) -> None:
        if not trial.subject.append_unreadable:
            pytest.skip("No record of this source can be unreadable.")
        trial.subject.fill(AWKWARD)
        trial.subject.append_unreadable()
        pieces = trial.read()

        assert as_text(records_of(pieces)) == as_text(AWKWARD)
        (fault,) = (fault for piece in pieces for fault in (piece.unreadable or {}).values())
        assert fault.reason and fault.message and fault.text

    def test_a_read_that_cannot_finish_raises_rather_than_ends_early(self, trial: SourceTrial) -> None:
        trial.subject.fill(AWKWARD)
        trial.subject.ruin()
        with pytest.raises(IntegrationError):
            trial.read()

    def test_a_file_is_read_only_if_it_is_wanted(self, trial: SourceTrial) -> None:
        trial.subject.fill(AWKWARD)
        if not (files := {piece.file for piece in trial.read()} - {None}):
            assert not trial.open().gathers, "a source that gathers must name its files"
            pytest.skip("The source reads no files.")
        assert trial.read(Capture(wants=lambda file: file not in files)) == []

    def test_nothing_from_the_cursor_on_is_left_out(self, trial: SourceTrial) -> None:
        if tracking_of(trial.open()).cursor != "quantity":
            pytest.skip("The source has no cursor on quantity.")
        trial.subject.fill([row("a", quantity=8), row("b", quantity=9), row("c", quantity=10)])
        assert {each["code"] for each in records_of(trial.read(Capture(since="9")))} >= {"b", "c"}

    def test_declared_fields_are_the_ones_read_and_can_be_read_alone(self, trial: SourceTrial) -> None:
        trial.subject.fill(AWKWARD)
        if not isinstance(source := trial.open(), Tabular):
            pytest.skip("The source declares no fields.")
        with source.frozen():
            assert {piece.fields for piece in source.read(Capture())} == {source.fields()}
            codes = records_of(list(source.read(Capture(), ["code"])))
        assert codes == [{"code": each["code"]} for each in AWKWARD]

    def test_an_unknown_setting_is_a_definition_error(self, trial: SourceTrial) -> None:
        with pytest.raises(DefinitionError, match="no_such_setting"):
            trial.open(no_such_setting=1)
