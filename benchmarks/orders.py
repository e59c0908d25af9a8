"""The input: orders of about 90 bytes each, the same on every machine, and what a target must then hold."""

import csv
import json
import random
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

CUSTOMERS = 10_000
COLUMNS = ("id", "customer_id", "email", "name", "country", "zip", "amount", "quantity", "ordered_at", "paid")

_GIVEN = ("Ada", "Bruno", "Chloé", "Dev", "Elif", "Finn", "Günter", "Hana", "Iñaki", "Jun", "Kofi", "Léa")
_FAMILY = ("Adams", "Björk", "Costa", "D'Arcy", "Evans", "Frey", "Gómez", "Haddad", "Ito", "Wójcik", "Young")
_COUNTRIES = ("AU", "CA", "CZ", "DK", "IE", "KE", "KR", "MX", "NL", "PT")

Order = dict[str, str]
Digest = tuple[int, int]
"""How many rows, and a sum over their text that does not depend on their order."""


@dataclass(frozen=True)
class Input:
    """A file of orders. Its name's ending gives its format."""

    name: str
    change: Callable[[Order], Order] = lambda order: order
    """From a clean order to what the file holds."""
    result: Callable[[Order], Order | None] = lambda order: order
    """From a clean order to its row in the target, if it is to have one."""


def unlucky(order: Order) -> bool:
    """One in every hundred, at uneven distances."""
    hundred, place = divmod(int(order["id"]) - 1, 100)
    return place == zlib.crc32(b"%d" % hundred) % 100


def lucky_only(order: Order) -> Order | None:
    return None if unlucky(order) else order


def spoil(*faults: Order) -> Callable[[Order], Order]:
    """Gives the unlucky orders each fault in turn."""
    return lambda order: order | faults[int(order["id"]) // 100 % len(faults)] if unlucky(order) else order


def digest(lines: Iterable[str]) -> Digest:
    rows = total = 0
    for line in lines:
        rows += 1
        total += zlib.crc32(line.encode())
    return rows, total


def line(order: Order) -> str:
    """A row as every target is asked to spell it."""
    return "|".join(order[name] for name in COLUMNS)


class Files:
    """Writes each input when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._digests: dict[tuple[Input, int], Digest] = {}

    def path(self, source: Input, rows: int) -> Path:
        path = self._folder / f"{rows}-{source.name}"
        if not path.exists():
            _WRITERS[path.suffix](path, map(source.change, self._clean(rows)))
        return path

    def expected(self, source: Input, rows: int) -> Digest:
        if (source, rows) not in self._digests:
            results = filter(None, map(source.result, self._clean(rows)))
            self._digests[source, rows] = digest(map(line, results))
        return self._digests[source, rows]

    def _clean(self, rows: int) -> Iterator[Order]:
        # Reading them back is several times faster than drawing them again.
        path = self._folder / f"{rows}.csv"
        if not path.exists():
            _write_csv(path, _draw(rows))
        with path.open(newline="", encoding="utf-8") as file:
            yield from csv.DictReader(file)


def _draw(rows: int) -> Iterator[Order]:
    chance = random.Random(1)
    for number in range(1, rows + 1):
        given, family = chance.choice(_GIVEN), chance.choice(_FAMILY)
        dollars, cents = divmod(chance.randint(100, 500_000), 100)
        yield {
            "id": str(number),
            "customer_id": str(chance.randint(1, CUSTOMERS)),
            "email": f"user{chance.randrange(1_000_000)}@example.com",
            "name": f"{family}, {given}" if chance.random() < 0.1 else f"{given} {family}",
            "country": chance.choice(_COUNTRIES),
            "zip": f"{chance.randrange(100_000):05}",
            "amount": f"{dollars}.{cents:02}",
            "quantity": str(chance.randint(1, 20)),
            "ordered_at": (_START + timedelta(seconds=chance.randrange(730 * 86_400))).isoformat(),
            "paid": "true" if chance.random() < 0.8 else "false",
        }


def _write_csv(path: Path, orders: Iterator[Order]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        first = next(orders)
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([first.keys(), first.values()])
        writer.writerows(order.values() for order in orders)


def _write_json_lines(path: Path, orders: Iterator[Order]) -> None:
    bare = {"id", "customer_id", "amount", "quantity", "paid"}
    with path.open("w", encoding="utf-8") as file:
        for order in orders:
            fields = (
                f'"{name}":{text if name in bare else json.dumps(text, ensure_ascii=False)}'
                for name, text in order.items()
            )
            file.write(f"{{{','.join(fields)}}}\n")


def _write_workbook(path: Path, orders: Iterator[Order]) -> None:
    from openpyxl import Workbook

    cells: dict[str, Callable[[str], object]] = {
        **dict.fromkeys(("id", "customer_id", "quantity"), int),
        "amount": float,
        "ordered_at": datetime.fromisoformat,
        "paid": lambda text: text == "true",
    }
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("Orders")
    sheet.append(COLUMNS)
    for order in orders:
        sheet.append([cells.get(name, str)(text) for name, text in order.items()])
    workbook.save(path)


_START = datetime.fromisoformat("2024-01-01")
_WRITERS = {".csv": _write_csv, ".jsonl": _write_json_lines, ".xlsx": _write_workbook}
