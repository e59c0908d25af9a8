"""The promises of a target."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import pyarrow as pa
import pytest

from redrive.connectors.conformance.samples import AWKWARD, as_text, row, rows
from redrive.connectors.conformance.subjects import TargetSubject
from redrive.connectors.conformance.trial import Log, TargetTrial, in_json
from redrive.definitions.section import Section
from redrive.model.errors import DefinitionError, IntegrationError
from redrive.model.outcomes import SKIPPED, Outcomes
from redrive.model.statuses import ErrorKind, Status


class TargetSuite:
    """Subclass it under a name that starts with `Test`, with a fixture `subject` for an empty target."""

    @pytest.fixture
    def trial(self, subject: TargetSubject, tmp_path: Path) -> Iterator[TargetTrial]:
        with ExitStack() as opened:
            yield TargetTrial(subject, tmp_path, opened)

    # Records

    def test_no_value_changes(self, trial: TargetTrial) -> None:
        assert trial.write(AWKWARD).exceptions == {}
        assert trial.stored() == as_text(AWKWARD)

    def test_an_open_target_takes_the_fields_of_a_json_source(self, trial: TargetTrial) -> None:
        target = trial.open()
        if not ((shape := target.describe()) and shape.open):
            pytest.skip("The target has columns of its own.")
        assert target.write(in_json(trial.request(target, AWKWARD))).exceptions == {}
        target.finish(False)
        assert trial.stored() == as_text(AWKWARD)

    def test_a_bad_record_fails_alone(self, trial: TargetTrial) -> None:
        bad = trial.refused(row("bad-one", "private words"))
        exceptions = trial.write([row("a"), bad, row("b")]).exceptions

        assert (list(exceptions), trial.codes()) == ([1], ["a", "b"])
        assert (exceptions[1].status, exceptions[1].kind) == (Status.FAILED, ErrorKind.DATA)
        assert exceptions[1].reason and exceptions[1].message
        # A reason outlives the snapshot, and groups records into causes.
        assert bad["code"] not in exceptions[1].reason and bad["label"] not in exceptions[1].reason

    def test_of_two_upserts_with_one_key_the_later_wins(self, trial: TargetTrial) -> None:
        given = [row(code, f"version {number}") for number in range(5) for code in "ab"]
        assert trial.write(given, "upsert").exceptions == {}
        assert trial.stored() == as_text(given[-2:])

    def test_an_upsert_sets_only_its_own_columns(self, trial: TargetTrial) -> None:
        trial.write([row("a", "old", 7)])
        trial.write([{"code": "a", "label": "new"}], "upsert")
        assert trial.stored() == as_text([row("a", "new", 7)])

    @pytest.mark.parametrize(("keep", "label"), [(True, "old"), (False, None)])
    def test_null_overwrites_unless_told_to_keep(self, trial: TargetTrial, keep: bool, label: str) -> None:
        trial.write([row("a", "old", 1)])
        trial.write([row("a", None, 2)], "upsert", keep_on_null=keep)
        assert trial.stored() == as_text([row("a", label, 2)])

    def test_an_update_of_an_absent_key_fails(self, trial: TargetTrial) -> None:
        trial.write(rows("a"))
        assert list(trial.write([row("b", "new"), row("a", "new")], "update").exceptions) == [0]
        assert trial.stored() == as_text([row("a", "new")])

    def test_a_delete_of_an_absent_key_succeeds(self, trial: TargetTrial) -> None:
        trial.write(rows("ab"))
        assert trial.write([{"code": code} for code in "aca"], "delete").exceptions == {}
        assert trial.codes() == ["b"]

    def test_rows_past_the_cut_are_skipped(self, trial: TargetTrial) -> None:
        given = [row("a"), trial.refused(row("b")), row("c")]
        exceptions = trial.write(given, cut=lambda failed: failed[0] + 1 if failed else None).exceptions
        assert (exceptions[1].status, exceptions[2], trial.codes()) == (Status.FAILED, SKIPPED, ["a"])

    def test_the_output_has_a_row_of_text_for_each_record(self, trial: TargetTrial) -> None:
        if not trial.subject.returns:
            pytest.skip("The target gives nothing back.")
        output = trial.write([row("b", quantity=2), row("a")], returning=("code", "quantity")).output
        assert output is not None
        assert output.to_pydict() == {"code": ["b", "a"], "quantity": ["2", "1"]}

    def test_find_gives_the_position_of_each_match(self, trial: TargetTrial) -> None:
        if not trial.subject.finds:
            pytest.skip("The target cannot be looked up in.")
        trial.write([row("a", quantity=5), row("b", quantity=6)])
        found = trial.open().find(pa.table({"code": ["b", "absent", "a"]}), ["quantity"])
        assert found.schema.types == [pa.int64(), pa.string()]
        assert sorted(tuple(hit.values()) for hit in found.to_pylist()) == [(0, "6"), (2, "5")]

    # Writing once

    def test_the_same_id_again_changes_nothing(self, trial: TargetTrial) -> None:
        target = trial.open()
        first = trial.request(target, [row("a", "first")])
        outcomes = target.write(first)
        assert target.write(trial.request(target, [row("a", "second")], id=first.id)) == outcomes
        target.finish(False)
        target.forget([first.id, "never-written"])
        assert trial.stored() == as_text([row("a", "first")])

    def test_another_process_can_settle_a_write_that_landed(self, trial: TargetTrial) -> None:
        given, log = [row("a"), *([trial.refused(row("b"))] if trial.subject.refuses else ())], Log()
        outcomes = trial.write(given, id="landed", log=log)
        settled = trial.open().settle("landed", log.entries)
        assert settled is not None
        assert _verdicts(settled) == _verdicts(outcomes)

    def test_a_write_that_was_settled_as_lost_never_lands(self, trial: TargetTrial) -> None:
        assert trial.open().settle("lost", []) is None
        with suppress(IntegrationError):
            trial.write(rows("a"), id="lost", log=Log(limit=0))
        assert trial.stored() == []

    def test_wherever_a_write_is_cut_off_settle_tells_no_lie(self, trial: TargetTrial) -> None:
        for limit in count():
            id, codes, log = f"cut-{limit}", [f"a{limit}", f"b{limit}"], Log(limit)
            with suppress(IntegrationError):
                trial.write(rows(codes), id=id, log=log)
            with suppress(IntegrationError):  # To say that it cannot be known is allowed.
                settled = trial.open().settle(id, log.entries)
                for position, code in enumerate(codes):
                    assert trial.codes().count(code) in _possible_copies(settled, position)
            if not log.refused:
                break

    def test_a_target_that_publishes_shows_nothing_before_it_finishes(self, trial: TargetTrial) -> None:
        target = trial.open()
        for code in "ab":
            target.write(trial.request(target, rows(code)))
        assert trial.codes() == ([] if target.publishes else ["a", "b"])
        target.finish(False)
        assert trial.codes() == ["a", "b"]

    def test_a_dry_run_leaves_nothing_behind(self, trial: TargetTrial) -> None:
        trial.write(rows("a"))
        target = trial.open(dry_run=True)
        assert target.write(trial.request(target, rows("b"))).exceptions == {}
        target.finish(False)
        trial.opened.close()
        assert trial.codes() == ["a"]

    # Settings

    def test_its_identity_is_steady_and_free_of_secrets(self, trial: TargetTrial) -> None:
        trial.write(rows("a"))
        trial.connect().check()
        target = trial.open()
        assert target.identity() == trial.open().identity()
        assert not [secret for secret in trial.subject.secrets if secret in target.identity() + target.name]

    def test_an_unknown_setting_is_a_definition_error(self, trial: TargetTrial) -> None:
        with pytest.raises(DefinitionError, match="no_such_setting"):
            trial.connect().target(Section({**trial.subject.settings, "no_such_setting": 1}))


def _verdicts(outcomes: Outcomes) -> dict[int, tuple[Status, ErrorKind | None, str]]:
    """Without the messages, whose values a receipt must not keep."""
    return {at: (each.status, each.kind, each.reason) for at, each in outcomes.exceptions.items()}


def _possible_copies(settled: Outcomes | None, position: int) -> tuple[int, ...]:
    if settled is None:
        return (0,)
    if position not in settled.exceptions:
        return (1,)
    return (0, 1) if settled.exceptions[position].kind in (ErrorKind.IN_DOUBT, ErrorKind.TEMPORARY) else (0,)
