"""The console advises in the words of its own controls."""

import pytest

from redrive.connectors.http.verdicts import IN_DOUBT_ADVICE
from redrive.engine.repairs import refusals
from redrive.model.statuses import RefusalReason
from redrive.steps.calls import DOUBT_ADVICE
from redrive.web.console.advice import reworded

REFUSALS = [refusals.explain(reason, "orders", 7) for reason in RefusalReason]


@pytest.mark.parametrize("message", [IN_DOUBT_ADVICE, DOUBT_ADVICE, *REFUSALS])
def test_no_command_or_flag_is_left(message):
    assert "--" not in reworded(message)
    assert "redrive " not in reworded(message)


def test_a_repeated_load_points_to_the_replay_and_the_tick_box(bench, lite):
    lite.run("create table t (n integer)")
    bench.imports()
    bench.load("n\n1\n2\nx\n")

    assert reworded(bench.project.run("t").notes[0]).endswith('what was loaded before" in Monitor.')
    assert "replay run 1. To load the rows twice, tick" in reworded(bench.load("n\n1\n2\n3\n").error)


def test_a_records_own_text_stays():
    message = 'note "use --again." is not a number.'
    assert reworded(message) == message
