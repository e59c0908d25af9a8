"""A sync's conflicts, resolved in the console and through the API."""

from tests.console.test_repair_pages import words
from tests.support.shops import shops
from tests.support.site import site  # noqa: F401
from tests.support.syncing import synced


def test_a_waiting_delete_says_what_it_would_take(site, tmp_path):  # noqa: F811
    operator = site.session("operator")
    with synced(site.bench, tmp_path) as sync:
        source, target = shops(sync, deletes="remove")
        for name in ("ann", "bob"):
            source.add("customers", name)
        sync.run()
        source.delete("customers", "ann")
        target.add("orders", "ann1", "ann")
        sync.run()

        page = words(operator.get("/runs/2/records/customers:1"))
        assert "would also delete rows that have not been synced: 1 of orders" in page
        assert "redrive resolve" not in page.partition("Saved values")[0]
        operator.post("/resolve", data={"run": 2, "record": "customers:1", "keep": "target"})
        assert (source.parents("orders"), sync.unresolved()) == ({"ann1": "ann"}, [])


def test_a_merged_value_and_a_chosen_delete_reach_both_sides(site, tmp_path):  # noqa: F811
    operator = site.session("operator")
    with synced(site.bench, tmp_path) as sync:
        sync.start_with("ann", "bob")
        sync.source.edit("ann", name="Ours")
        sync.source.delete("bob")
        sync.target.edit("ann", name="Theirs")
        sync.target.edit("bob", name="Rob")
        sync.run()
        field = list(sync.unresolved()[0].values).index("source.name")

        operator.post("/runs/2/records/contacts:1", data={"edits": 0, f"field-{field}": "Merged"})
        assert "edited values to both sides" in words(operator.get("/runs/2/records/contacts:1"))
        site.api().post("/api/resolutions", json={"runs": [2], "keep": "source"})

        assert sync.agreed() == {"ann": ("Merged", "1")}
