"""Two databases with customers, their orders and the orders' items, each side with ids of its own."""

from dataclasses import dataclass

from tests.support.databases import Database
from tests.support.syncing import ID

OBJECTS = [
    {"table": "items", "key": "code"},
    {"table": "orders", "key": "code"},
    {"table": "customers", "key": "code"},
]
PARENTS = {"orders": "customers", "items": "orders"}


@dataclass
class Shop:
    """One side, as its application uses it. Rows are named by their `code`, and so are their parents."""

    database: Database
    first_id: int
    id: str | None = None
    """How ids are declared, if not so that they are never used again."""
    stamped: bool = False
    """Whether its tables have a cursor `stamp`, which rises with each edit."""

    def create(self, table, parent=None, on_delete="cascade", more=""):
        """With `on_delete` None, the foreign key is not declared."""
        link = ", parent integer" if parent else ""
        link += ", stamp integer" if self.stamped else ""
        if parent and on_delete:
            more += f", foreign key (parent) references {parent} (id) on delete {on_delete}"
        self.run(
            f"create table {table} (id {self.id or ID[self.database.dialect]}, code varchar(20) unique,"
            f" note varchar(20){link}{more})",
            f"insert into {table} (id) values ({self.first_id - 1})",
            f"delete from {table}",
        )
        if self.database.dialect == "postgresql":
            self.run(f"alter table {table} alter id restart {self.first_id}")

    def create_all(self, on_delete="cascade"):
        self.create("customers")
        for table, parent in PARENTS.items():
            self.create(table, parent, on_delete)

    def run(self, *statements):
        enforcing = ["pragma foreign_keys = on"] if self.database.dialect == "sqlite" else []
        return self.database.run(*enforcing, *statements)

    def add(self, table, code, parent=None, note=None):
        self.run(f"insert into {table} (code) values ('{code}')")
        self.edit(table, code, note=note, **{"parent": parent} if parent else {})

    def edit(self, table, of, **values):
        if values.get("parent"):
            values["parent"] = self.id_of(PARENTS.get(table, table), values["parent"])
        if self.stamped:
            values["stamp"] = self.run(f"select coalesce(max(stamp), 0) + 100 from {table}")[0][0]
        changes = ", ".join(
            f"{name} = {'null' if value is None else repr(value)}" for name, value in values.items()
        )
        self.run(f"update {table} set {changes} where code = '{of}'")

    def delete(self, table, code):
        self.run(f"delete from {table} where code = '{code}'")

    def id_of(self, table, code):
        return self.run(f"select id from {table} where code = '{code}'")[0][0]

    def notes(self, table):
        return dict(self.run(f"select code, note from {table}"))

    def parents(self, table):
        """By code, each row's parent."""
        joined = f"{table} c left join {PARENTS.get(table, table)} p on p.id = c.parent"
        return dict(self.run(f"select c.code, p.code from {joined}"))

    def contents(self):
        return [self.notes("customers"), *(f(table) for table in PARENTS for f in (self.notes, self.parents))]


def shops(sync, on_delete="cascade", **options):
    """Give both sides of a sync the three tables. The target's ids overlap the source's, but are one off."""
    source, target = Shop(sync.source.database, 2), Shop(sync.target.database, 3)
    for side in (source, target):
        side.create_all(on_delete)
    sync.define_objects(OBJECTS, **options)
    return source, target
