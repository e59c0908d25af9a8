"""Work grows with what there is to do, and not with its square. It is counted, never timed."""

import sys

import pytest

from redrive.engine.plans.route import in_delivery_order


def lines_run(action):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize(
    "verb",
    [lambda project, run: project.replay(run), lambda project, run: list(project.records(run))],
    ids=["replay", "records"],
)
def test_ten_times_the_causes_take_about_ten_times_the_work(bench, postgresql, verb):
    postgresql.run(
        "create table t (n integer)",
        "create function refuse() returns trigger language plpgsql as"
        " $$ begin raise 'against rule_%', new.n; end $$",
        "create trigger refuse before insert on t for each row execute function refuse()",
    )
    bench.connect(db=postgresql)
    bench.imports()

    def work(causes):
        run = bench.load("\n".join(["n", *map(str, range(causes))]), again=True).id
        assert len(bench.project.causes(run)) == causes
        return lines_run(lambda: verb(bench.project, run))

    work(1)  # The first call imports modules.
    assert work(1000) < 20 * work(100)


def test_no_object_is_asked_twice_whether_it_follows_another():
    asked = []

    class Link(int):
        def follows(self, other):
            asked.append((self, other))
            return other == self + 1

    assert in_delivery_order(map(Link, range(20))) == list(reversed(range(20)))
    assert len(asked) == len(set(asked))
