"""A database that any release wrote still opens, and means what it meant."""

import json
import sqlite3
from contextlib import closing

import pytest

from guarita.store.schema import VERSION_TABLE, latest_version
from tests.store.sample import MODELS, OPTIONS, RELEASED, get, serving, state_sent, using


@pytest.fixture(params=sorted(RELEASED.glob("*.sql")), ids=lambda path: path.stem)
def dump(request):
    return request.param


@pytest.fixture
def said(dump):
    return json.loads(dump.with_suffix(".json").read_text(encoding="utf-8"))


@pytest.fixture
def gateway(dump, said, tmp_path):
    with closing(sqlite3.connect(tmp_path / "guarita.db")) as connection:
        connection.executescript(dump.read_text(encoding="utf-8"))
    with serving(tmp_path) as gateway:
        yield using(gateway, said["token"])


def holds(found, expected):
    """A later release may add fields."""
    return found | expected == found


def test_it_migrates_and_its_keys_spending_and_ledger_read_back(gateway, said, tmp_path):
    with closing(sqlite3.connect(tmp_path / "guarita.db")) as connection:
        assert connection.execute(f"SELECT * FROM {VERSION_TABLE}").fetchall() == [(latest_version(),)]
    key = said["key"]
    assert 0 < key["limit_remaining"] < key["limit"]
    assert holds(get(gateway, "/key"), key)
    assert holds(get(using(gateway, said["admin_token"]), f"/keys/{key['id']}"), key)
    assert any(one["changes"] and len(one["provider_responses"]) > 1 for one in said["generations"].values())
    for id, generation in said["generations"].items():
        assert holds(get(gateway, f"/generation?id={id}"), generation)


def test_its_conversations_go_on_with_their_reasoning_and_add_to_its_spending(gateway, said):
    spent = said["key"]["usage"]
    assert len(said["conversations"]) == len(MODELS)
    for model, conversation in said["conversations"].items():
        gateway.fake.play(["It has shipped."])
        spent += gateway.ask(model, conversation["messages"], **OPTIONS).usage.cost
        assert gateway.fake.refusals == []
        assert state_sent(gateway) == conversation["state"] != []
    assert get(gateway, "/key")["usage"] == pytest.approx(spent, abs=1e-12)
