"""The `python` step."""

import subprocess
import sys
from decimal import Decimal

import pytest

from redrive.model.errors import DefinitionError
from tests.flows.building import step
from tests.support.doomed import die_at

QUOTE = step("quote", python="pricing:quote")


def test_a_function_gets_what_it_names_and_its_result_is_the_output(bench, shop):
    bench.write("pricing.py", "def quote(item, rate):\n    return {'gross': item * rate['vat']}")
    shop.steps(step("rate", set={"vat": "1.19"}), QUOTE | {"for_each": "event.prices"})

    run = shop.send({"prices": [0.1, 2]})

    assert shop.views(run.id)["quote"].output == [{"gross": Decimal("0.119")}, {"gross": Decimal("2.38")}]


def test_an_exception_fails_its_event_and_an_edit_is_picked_up(bench, shop):
    bench.write("rates.py", "RATES = {'de': 1}")
    bench.write("pricing.py", "from rates import RATES\n\ndef quote(event):\n    return RATES[event['land']]")
    shop.steps(QUOTE)

    runs = shop.send_together({"land": "fr"}, {"land": "de"})
    assert [bench.errors(run) for run in runs] == [{1: "pricing.py line 4: KeyError: 'fr'"}, {}]

    bench.write("rates.py", "RATES = {'fr': 2}")
    bench.project.replay(runs[0])
    assert shop.views(runs[0])["quote"].output == 2


def test_a_file_that_a_module_keeps_open_is_written_out_when_the_command_ends(bench, shop):
    bench.write("pricing.py", "log = open('log', 'w')\n\ndef quote(event):\n    log.write('called')")
    shop.steps(QUOTE)
    command = [sys.executable, "-m", "redrive", "run", "shop", "--event", bench.write("event.json", "{}")]

    subprocess.run(command, cwd=bench.root, check=True)

    assert (bench.root / "log").read_text() == "called"


def test_what_a_function_prints_stays_out_of_the_result(bench, shop, capsys):
    bench.write("pricing.py", "print('loaded')\n\ndef quote(event):\n    print('called')")
    shop.steps(QUOTE)

    print(shop.send({}).status)

    assert capsys.readouterr() == ("succeeded\n", "loaded\ncalled\n")


def test_a_crash_leaves_only_the_call_in_flight_in_doubt(bench, shop):
    calls = bench.write("calls.txt", "")
    bench.write("pricing.py", f"def quote(event):\n    print(event['n'], file=open({str(calls)!r}, 'a'))")
    shop.steps(step("broken", set={"n": "1 / 0"}))
    runs = shop.send_together({"n": 1}, {"n": 2}, {"n": 3})
    shop.steps(QUOTE)

    die_at(bench, "after steps.function:Function.call", 2, "replay", "shop")
    replay = bench.project.replay(integration="shop")

    assert [(each.run, each.reason) for each in replay.refused] == [(runs[1], "in_doubt")]
    assert calls.read_text().split() == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        (None, "the project has no pricing.py"),
        ("def quota(event): ...", 'no function "quote". Did you mean "quota"'),
        ("\ndef quote(:", "pricing.py line 2: SyntaxError"),
        ("def quote(order): ...", 'takes "order", but gets its arguments by name. Choose from: event'),
    ],
)
def test_a_function_that_cannot_be_called_is_a_definition_error(bench, shop, code, complaint):
    if code:
        bench.write("pricing.py", code)
    shop.steps(QUOTE)

    with pytest.raises(DefinitionError, match=rf"shop.yaml line \d+: .*{complaint}"):
        shop.send({})


def test_a_call_that_overruns_is_in_doubt_and_the_next_goes_on(bench, shop):
    bench.write("pricing.py", "import time\n\ndef quote(event):\n    time.sleep(event['seconds'])")
    shop.steps(QUOTE | {"timeout": "1s"})

    slow, quick = shop.send_together({"seconds": 60}, {"seconds": 0})

    (record,) = bench.project.records(slow)
    assert (record.error.kind, "did not return within 1s" in record.error.message) == ("in_doubt", True)
    assert bench.standing(quick) == {"succeeded": 1}
