"""The `delay` step."""

from tests.flows.building import post, step


def test_an_event_waits_across_a_restart_and_then_goes_on(bench, shop, api):
    shop.steps(post("first"), step("wait", delay="1h"), post("second", json={"first": "first.body.id"}))
    run = shop.send({})
    bench.close()

    bench.clock.advance(minutes=59)
    bench.project.tick()
    assert (bench.standing(run.id), shop.statuses(run.id)["wait"]) == ({"pending": 1}, "pending")

    bench.clock.advance(minutes=1)
    bench.project.tick()
    assert [(call.path, call.json) for call in api.calls] == [("/first", {}), ("/second", {"first": 1})]
    assert bench.project.show(run.id).status == "succeeded"
    assert shop.views(run.id)["wait"].output == {"until": "2031-08-05T14:00:00+00:00"}


def test_a_replay_does_not_wait_again(bench, shop):
    shop.steps(step("wait", delay="1h"), post("out", "/out/wrong"))
    run = shop.send({})
    bench.clock.advance(hours=1)
    bench.project.tick()
    shop.steps(step("wait", delay="1h"), post("out"))

    assert bench.project.replay(run.id).counts.succeeded == 1


def test_each_event_can_bring_its_own_time(bench, shop):
    shop.steps(step("wait", delay={"until": "event.at"}))
    times = ["2031-08-05T12:00:00Z", "2031-08-05T16:00:00+02:00", "2031-08-06", "soon", None]

    runs = shop.send_together(*({"at": at} for at in times))
    bench.clock.advance(hours=1)
    bench.project.tick()

    assert [bench.statuses(run)[0] for run in runs] == [
        "succeeded",
        "succeeded",
        "pending",
        "failed",
        "failed",
    ]
