"""A short run of the simulation, and proof that it notices a broken promise."""

from unittest.mock import patch

import pytest

from redrive.model.outcomes import Outcomes
from simulation import search
from simulation.worlds import WORLDS
from tests.support.databases import server


@pytest.fixture(autouse=True)
def servers():
    for variable in ("REDRIVE_TEST_POSTGRESQL", "REDRIVE_TEST_MYSQL"):
        server(variable)


@pytest.mark.parametrize("seed", range(1, 4))
@pytest.mark.parametrize("kind", WORLDS)
def test_a_random_history_gives_the_result_of_one_record_at_a_time(kind, seed):
    failure = search.run(search.generate(kind, seed))
    assert failure is None, search.shrink(failure)


def test_without_superseding_the_simulation_finds_an_old_record_overwriting_a_newer_one():
    histories = (search.generate("flow", seed) for seed in range(200))
    keyed = (history for history in histories if history.setup["parts"] == ("orders",))
    with patch("redrive.engine.delivery.superseding.judge", return_value=Outcomes()):
        failure = search.shrink(next(filter(None, map(search.run, keyed))))
    assert len(failure.history.steps) <= 6
    assert f"scripts/simulate flow --seed {failure.history.seed}" in str(failure)
    assert search.run(failure.history) is None
