"""The replication `r` of the table `t`, from the connection `src` to `db`."""

from redrive.model.errors import IntegrationError
from tests.support.projects import batches_of, tally


class Copying:
    def __init__(self, bench, source, target):
        self.bench, self.source, self.target = bench, source, target
        bench.connect(src=source, db=target)

    @property
    def project(self):
        return self.bench.project

    def define(self, *objects, **options):
        ends = {"source": {"connection": "src"}, "target": {"connection": "db"}}
        self.bench.define(
            "r", kind="replication", **ends | ({"objects": objects} if objects else {}) | options
        )

    def prices(self, *rows, stamp=None, cursor="changed", overlap=None, **options):
        """Creates `t` with rows of id, price and time of day."""
        stamp = stamp or ("datetime(6)" if self.source.dialect == "mysql" else "timestamp")
        self.source.run(f"create table t (id integer primary key, price integer, changed {stamp})")
        self.put(*rows)
        settings = {"table": "t", "cursor": cursor, "overlap": overlap}
        self.define({key: value for key, value in settings.items() if value is not None}, **options)

    def put(self, *rows):
        statements = []
        for id, price, changed in rows:
            statements += [
                f"delete from t where id = {id}",
                f"insert into t values ({id}, {price}, {at(changed)})",
            ]
        if statements:
            self.source.run(*statements)

    def picky(self, *prices):
        """Creates the target, which takes these prices only."""
        stamp = "datetime(6)" if self.target.dialect == "mysql" else "timestamp"
        self.target.run(
            "create table allowed (price integer primary key)",
            f"create table t (id integer primary key, price integer, changed {stamp},"
            " foreign key (price) references allowed (price))",
        )
        self.allow(*prices)

    def allow(self, *prices):
        self.target.run(f"insert into allowed values {', '.join(f'({price})' for price in prices)}")

    def run(self, **options):
        """The counts of a run that is expected to reach its end."""
        self.last = self.project.run("r", **options)
        assert self.last.error is None
        return tally(self.last.counts)

    def break_off(self, after):
        """A run that stops once so many records are written."""

        def watch(progress):
            if progress.stage == "delivering" and progress.done >= after:
                raise IntegrationError("The target is gone.", temporary=True)

        with batches_of(1):
            run = self.project.run("r", watch=watch)
        assert run.status == "failed"
        return run

    def copied(self):
        return self.target.run("select id, price from t order by id")

    def last_sync_time(self):
        (cursor,) = self.project.cursors("r")
        return cursor.last_sync_time

    def differences(self, **options):
        self.report = self.project.reconcile("r", **options)
        return [(each.missing, each.extra, each.different) for each in self.report.objects]


def at(changed):
    """A time of day stands for that time on a day long past."""
    if changed is None or isinstance(changed, int):
        return "null" if changed is None else changed
    return f"'2021-08-05 {changed}'" if changed[2] == ":" else f"'{changed}'"
