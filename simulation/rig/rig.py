"""The resources of one history, which are all released when it ends."""

import json
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from simulation.history import Setup
from simulation.rig.api import Responder, serving
from simulation.rig.databases import Database, empty_database
from simulation.rig.product import NAME, Product, batches_of


class Rig:
    def __init__(self) -> None:
        self._stack = ExitStack()
        self.folder = Path(
            self._stack.enter_context(tempfile.TemporaryDirectory(prefix="redrive-simulation-"))
        )
        self._settings: dict[str, Any] = {"connections": {}}

    def close(self) -> None:
        self._stack.close()

    def database(self, dialect: str, *connections: str) -> Database:
        """Create a database, which the project knows by these names."""
        database = self._stack.enter_context(empty_database(dialect, self.folder))
        self._settings["connections"] |= dict.fromkeys(connections, database.url)
        return database

    def session(self, database: Database) -> Database:
        """Open a further connection to a database."""
        return self._stack.enter_context(closing(Database(database.dialect, database.url)))

    def api(self, connection: str, respond: Responder) -> None:
        self._settings["connections"][connection] = self._stack.enter_context(serving(respond))

    def product(self, setup: Setup, definition: Mapping[str, object]) -> Product:
        """Write the project's files, as JSON, which is YAML too, and open it."""
        if setup["ledger"] == "postgresql":
            self._settings["ledger"] = self.database("postgresql").url
        if setup["autoreplay"]:
            definition = {**definition, "autoreplay": {"errors": "all", "schedule": ["1h", "1h"]}}
        (self.folder / "redrive.yaml").write_text(json.dumps(self._settings))
        (self.folder / "integrations").mkdir()
        (self.folder / "integrations" / f"{NAME}.yaml").write_text(json.dumps(definition))
        self._stack.enter_context(batches_of(setup["batch"]))
        product = self._stack.enter_context(closing(Product(self.folder, setup["batch"])))
        if "ledger" in self._settings:
            product.project.publish()
        return product
