"""A folder of decks. A deck holds cards: one JSON file for each record, named by its key."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from redrive.connectors.connection import Connection, Site
from redrive.connectors.json_records import pieces_of
from redrive.connectors.json_text import scalar_text
from redrive.definitions.section import Section, Settings
from redrive.model.errors import InDoubtError, IntegrationError
from redrive.model.outcomes import SKIPPED, Outcome, Outcomes, quote
from redrive.model.source import Capture, Piece
from redrive.model.target import Operation, Shape, Target, Write
from redrive.model.types import Column, Kind
from redrive.values.text import canonical_text


class CardsSettings(Settings):
    url: str


class DeckSettings(Settings):
    deck: str


class Cards(Connection):
    def __init__(self, settings: Section, site: Site) -> None:
        self.folder = site.root / settings.parse(CardsSettings).url.partition("://")[2]
        self.dry_run = site.dry_run

    def check(self) -> None:
        if not self.folder.is_dir():
            raise IntegrationError(f"There is no folder {self.folder}. Create it.")

    def source(self, settings: Section) -> "DeckSource":
        return DeckSource(self.folder / settings.parse(DeckSettings).deck)

    def target(self, settings: Section) -> "DeckTarget":
        return DeckTarget(self.folder / settings.parse(DeckSettings).deck, self.dry_run)


@dataclass(frozen=True)
class DeckSource:
    deck: Path
    kind = "cards"
    gathers = False

    def check(self) -> None:
        if not self.deck.is_dir():
            raise IntegrationError(f"There is no deck {self.deck}.")

    def read(self, capture: Capture) -> Iterator[Piece]:
        with raising(IntegrationError):
            cards = sorted(path for path in self.deck.iterdir() if path.suffix == ".json")
            yield from pieces_of(map(Path.read_bytes, cards), self.deck.name)


class DeckTarget(Target):
    def __init__(self, deck: Path, dry_run: bool) -> None:
        self.name, self.deck, self.dry_run = deck.name, deck, dry_run
        self.written: dict[str, Outcomes] = {}

    def identity(self) -> str:
        return str(self.deck)

    def describe(self) -> Shape | None:
        return Shape(open=True) if self.deck.is_dir() else None

    def write(self, write: Write) -> Outcomes:
        if write.operation is not Operation.UPSERT or len(write.key) != 1:
            raise IntegrationError(f"{self.name} takes only upserts, by a key of one column.")
        if write.id not in self.written:
            self.written[write.id] = self.upsert(write)
        return self.written[write.id]

    def upsert(self, write: Write) -> Outcomes:
        texts = {column.name: texts_of(write, column) for column in write.columns}
        (key,) = write.key
        refused = {at: refusal(key, name) for at, name in enumerate(texts[key]) if not is_card_name(name)}
        total, cut = write.rows.num_rows, write.cut(list(refused))
        exceptions = refused | dict.fromkeys(range(total if cut is None else cut, total), SKIPPED)
        if not self.dry_run:
            write.log("started")
            with raising(InDoubtError):
                for at in range(total):
                    if at not in exceptions:
                        card = {name: column[at] for name, column in texts.items()}
                        self.save(card[key], card, write.keep_on_null)
                write.log({"key": key, "refused": list(refused), "total": total, "cut": cut})
        return Outcomes(exceptions)

    def save(self, name: str, card: dict[str, Any], keep_on_null: bool) -> None:
        path, draft = self.deck / f"{name}.json", self.deck / f"{name}.draft"
        old = json.loads(path.read_bytes()) if path.exists() else {}
        new = {field: text for field, text in card.items() if text is not None or not keep_on_null}
        draft.write_text(json.dumps(old | new))
        draft.replace(path)

    def settle(self, write_id: str, log: Sequence[Any]) -> Outcomes | None:
        if not log:
            return None
        if (end := log[-1]) == "started":
            raise IntegrationError("Some of the cards may have been written.")
        past_cut = () if end["cut"] is None else range(end["cut"], end["total"])
        return Outcomes(dict.fromkeys(end["refused"], refusal(end["key"])) | dict.fromkeys(past_cut, SKIPPED))


def texts_of(write: Write, column: Column) -> list[Any]:
    texts: list[Any] = canonical_text(write.rows[column.name], column.type).to_pylist()
    is_json = column.type.kind is Kind.JSON  # Its strings come in their quotes.
    return [text and scalar_text(text.encode()) for text in texts] if is_json else texts


def is_card_name(name: str) -> bool:
    return bool(re.fullmatch(r"[a-z0-9-]{1,100}", name))


def refusal(key: str, name: str | None = None) -> Outcome:
    reason, subject = "cannot name a card", key if name is None else f"{key} {quote(name)}"
    return Outcome(reason, f"{subject} {reason}. Use lower-case letters, digits and hyphens.", key)


@contextmanager
def raising(kind: type[IntegrationError]) -> Iterator[None]:
    try:
        yield
    except (OSError, json.JSONDecodeError) as error:
        raise kind(f"Cannot use the deck: {error}.") from error
