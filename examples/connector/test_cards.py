import json

import pytest
from redrive_cards import Cards

from redrive.connectors.conformance import SourceSubject, SourceSuite, TargetSubject, TargetSuite

SETUP = {"connector": Cards, "connection": {"url": "cards://."}, "settings": {"deck": "stock"}}


@pytest.fixture
def deck(tmp_path):
    (tmp_path / "stock").mkdir()
    return tmp_path / "stock"


class TestSource(SourceSuite):
    @pytest.fixture
    def subject(self, deck):
        return SourceSubject(
            **SETUP,
            fill=lambda rows: [(deck / f"{row['code']}.json").write_text(json.dumps(row)) for row in rows],
            ruin=(deck / "z.json").mkdir,
            append_unreadable=lambda: (deck / "z.json").write_text("{"),
        )


class TestTarget(TargetSuite):
    @pytest.fixture
    def subject(self, deck):
        return TargetSubject(
            **SETUP,
            stored=lambda: [json.loads(card.read_bytes()) for card in deck.iterdir()],
            operations=["upsert"],
            refuses={"code": "No/Name"},
        )
