"""Superseding costs no more beside many unresolved runs, and a bulk replay is linear. Work is counted."""

import pytest

from redrive.engine.runs import pending
from tests.engine.test_growth import lines_run
from tests.flows.building import step, write

STOCK = "create table stock (id integer primary key, quantity integer check (quantity > 0))"
GATE = step("gate", set={"n": "1 / event.divisor"})
SAVE = write("save", "stock", {"id": "event.id", "quantity": "event.quantity"}, operation="upsert")


def test_a_good_event_costs_the_same_beside_unresolved_runs(shop, lite):
    lite.run(STOCK)
    shop.steps(SAVE)

    def cost():
        shop.send({"id": 0, "quantity": 1})
        return lines_run(lambda: shop.send({"id": 0, "quantity": 2}))

    alone = cost()
    shop.send_together(*({"id": id, "quantity": 0} for id in range(300)))
    assert cost() < 1.1 * alone


def test_a_good_import_costs_the_same_however_many_runs_are_unresolved(bench, lite):
    lite.run(STOCK)
    bench.imports("stock", operation="upsert")

    def cost(ids):
        failed = [bench.load(f"id,quantity\n{id},0\n", "stock") for id in ids]
        work = lines_run(lambda: bench.load(f"id,quantity\n{ids[0]},1\n", "stock"))
        assert [bench.statuses(run.id) for run in failed[:2]] == [["superseded"], ["failed"]]
        return work

    cost(range(2))
    assert cost(range(10, 12)) * 1.1 > cost(range(20, 50))


@pytest.mark.parametrize("keys", [1, 1000])
def test_a_bulk_replay_one_event_at_a_time_is_linear(bench, shop, lite, monkeypatch, keys):
    lite.run(STOCK)
    monkeypatch.setattr(pending, "ROUND", 1)

    def cost(count):
        shop.steps(GATE, SAVE)
        events = [{"id": at % keys, "quantity": 1} for at in range(count)]
        old = shop.store(*(event | {"divisor": 0} for event in events))
        shop.store(*(event | {"quantity": 2} for event in events))
        while bench.project.tick().runs:
            pass
        shop.steps(SAVE)
        work = lines_run(lambda: bench.project.replay(integration="shop"))
        assert bench.standing(old[0]) == bench.standing(old[-1]) == {"superseded": 1}
        return work

    cost(1)
    assert cost(32) < 4.2 * cost(8)
