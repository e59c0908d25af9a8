"""A real Singer tap, with the streams `orders` and `customers`. Run it as a script.

Its config: `api_key` (required), `count` of orders, and `die_after` that many orders.
"""

from decimal import Decimal

from singer_sdk import Stream, Tap
from singer_sdk import typing as th


class Orders(Stream):
    name = "orders"
    primary_keys = ("id",)
    replication_key = "id"
    schema = th.PropertiesList(
        th.Property("id", th.IntegerType),
        th.Property("amount", th.NumberType),
        th.Property("customer", th.ObjectType(th.Property("name", th.StringType))),
    ).to_dict()

    def get_records(self, context):
        for number in range(self.config.get("count", 2)):
            if number == self.config.get("die_after"):
                raise RuntimeError(f"the shop has revoked {self.config['api_key']}")
            amount = Decimal("0.12345678901234567891")
            yield {"id": 9007199254740993 + number, "amount": amount, "customer": {"name": "Zoë"}}


class Customers(Stream):
    name = "customers"
    schema = th.PropertiesList(th.Property("name", th.StringType)).to_dict()

    def get_records(self, context):
        yield {"name": "Zoë"}


class TapShop(Tap):
    name = "tap-shop"
    config_jsonschema = th.PropertiesList(
        th.Property("api_key", th.StringType, required=True, secret=True),
        th.Property("count", th.IntegerType),
        th.Property("die_after", th.IntegerType),
    ).to_dict()

    def discover_streams(self):
        return [Orders(self), Customers(self)]


if __name__ == "__main__":
    TapShop.cli()
