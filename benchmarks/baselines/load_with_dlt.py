"""Loads a small CSV file into PostgreSQL: FILE URL. Plain rows spare dlt the import of pyarrow."""

import csv
import sys
from pathlib import Path

import dlt  # type: ignore[import-not-found]

COLUMNS = {
    "id": {"data_type": "bigint", "primary_key": True},
    "customer_id": {"data_type": "bigint"},
    "zip": {"data_type": "text"},
    "amount": {"data_type": "decimal", "precision": 12, "scale": 2},
    "quantity": {"data_type": "bigint"},
    "ordered_at": {"data_type": "timestamp"},
    "paid": {"data_type": "bool"},
}

if __name__ == "__main__":
    pipeline = dlt.pipeline(
        "orders", destination=dlt.destinations.postgres(sys.argv[2]), dataset_name="public"
    )
    with Path(sys.argv[1]).open(newline="", encoding="utf-8") as file:
        pipeline.run(csv.DictReader(file), table_name="orders", columns=COLUMNS)
