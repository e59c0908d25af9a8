"""An event on its way through a flow."""

from decimal import Decimal

from tests.support.projects import tally

ORDER = {"id": 7, "status": "paid", "amount": 12.5, "customer": {"email": "ann@example.com"}}

PAID = {"name": "paid", "filter": "event.status = 'paid'"}
CONTACT = {
    "name": "contact",
    "http": {"connection": "crm", "path": "/contacts", "json": {"email": "event.customer.email"}},
}
DEAL = {
    "name": "deal",
    "write": {
        "target": {"connection": "db", "table": "deals"},
        "mapping": {"id": "event.id", "contact": "contact.body.id", "amount": "event.amount"},
    },
}
DEALS = "create table deals (id integer primary key, contact integer not null, amount decimal(8, 2))"


def test_each_step_sees_the_event_and_the_steps_before_it(shop, api, db):
    db.run(DEALS)
    shop.steps(PAID, CONTACT, DEAL)

    run = shop.send(ORDER)

    assert (run.status, tally(run.counts), run.notes) == ("succeeded", {"succeeded": 1}, [])
    assert api.records("contacts") == [{"email": "ann@example.com", "id": 1}]
    assert db.run("select * from deals") == [(7, 1, Decimal("12.5"))]
    assert [(view.name, view.type, view.input, view.output) for view in shop.views(run.id).values()] == [
        ("paid", "filter", {"event.status": "paid"}, True),
        (
            *("contact", "http"),
            {"request": "POST /contacts", "json": {"email": "ann@example.com"}},
            {"status": 201, "body": {"email": "ann@example.com", "id": 1}},
        ),
        ("deal", "write", {"id": 7, "contact": 1, "amount": Decimal("12.5")}, {"id": 7}),
    ]


def test_a_filter_stops_the_event(shop, api):
    shop.steps(PAID, CONTACT)

    run = shop.send(ORDER | {"status": "open"})

    assert (run.status, tally(run.counts)) == ("succeeded", {"filtered": 1})
    assert shop.statuses(run.id) == {"paid": "filtered"}
    assert api.calls == []
