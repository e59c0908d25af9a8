"""One of a sync's two databases: customers and their orders."""

from simulation.history import Mismatch
from simulation.model.records import Row
from simulation.model.sync import Rows
from simulation.rig.databases import Database

KEYS = {"customers": "email", "orders": "ref"}


def key_for(name: str, stamp: int) -> str:
    """Spell a key that differs from all others, and still tells which row it belongs to."""
    return f"{name}/{stamp}"


class Side:
    def __init__(self, name: str, database: Database, ids: str) -> None:
        """`ids` are `generated`, generated with an `offset` in the target, or `chosen` alike."""
        self.name = name
        self.database = database
        self._ids: dict[str, int] = {}
        self._names: dict[tuple[str, int], str] = {}
        self._chooses_ids = ids == "chosen"
        id = "id integer not null primary key" if self._chooses_ids else "id {serial}"
        is_target = name == "target"
        database.define(
            "create table tiers (name {exact} primary key)",
            f"create table customers ({id}, "
            + "email {exact} unique, name {exact}, tier {exact}, stamp integer"
            + (", foreign key (tier) references tiers (name))" if is_target else ")"),
            f"create table orders ({id}, "
            + "ref {exact} unique, customer_id integer not null, note {exact}, "
            "stamp integer, foreign key (customer_id) references customers (id) on delete cascade)",
        )
        if is_target and ids == "offset":
            database.insert("customers", {"email": "none"})
            database.run("delete from customers")

    def read(self) -> Rows:
        """Return the rows as the model knows them, and check that each has kept its id."""
        rows: Rows = {}
        ids: dict[str, int] = {}
        for table, key in KEYS.items():
            for row in self.database.run(f"select * from {table}"):
                name = row[key].partition("/")[0]
                if name in rows:
                    raise Mismatch("A row is there twice", f"{name}, in the {self.name}.")
                ids[name] = row.pop("id")
                if self._ids.get(name, ids[name]) != ids[name]:
                    raise Mismatch("A row was deleted and inserted anew", f"{name}, in the {self.name}.")
                self._names[table, ids[name]] = name
                if table == "orders":
                    row["customer"] = self.name_of("customers", row.pop("customer_id"))
                del row["stamp"]
                rows[name] = row
        self._ids = ids
        return rows

    def name_of(self, table: str, id: int) -> str:
        """Return the name of the row that has or had this id."""
        return self._names[table, id]

    def write(self, name: str, values: Row, stamp: int) -> None:
        row: Row = {**values, "stamp": stamp}
        if "customer" in row:
            row["customer_id"] = self._ids[row.pop("customer")]
        if name in self._ids:
            self.database.update(name.split()[0], row, "id", self._ids[name])
        else:
            table, number = name.split()
            self.database.insert(table, row | ({"id": int(number) + 1} if self._chooses_ids else {}))

    def delete(self, name: str) -> None:
        self.database.run(f"delete from {name.split()[0]} where id = ?", self._ids[name])
