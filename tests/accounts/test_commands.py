import csv
import json
from decimal import Decimal
from pathlib import Path

import pytest
from sqlalchemy import insert

from guarita.accounts import create_key, find_key, list_keys
from guarita.cli import main
from guarita.store.database import Database
from guarita.store.tables import reasoning_states
from tests.accounts.test_reports import add, in_chunks, roll_up, rows
from tests.accounts.traffic import TOML

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")


@pytest.fixture
def guarita(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder with a guarita.toml, and returns its output or its complaint."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GUARITA_DATABASE", raising=False)
    Path("guarita.toml").write_text(TOML)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["guarita", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        output = capsys.readouterr()
        return (f"{ended.value.code}{output.err}" if ended.value.code else output.out).rstrip("\n")

    return run


@pytest.fixture
def db(guarita):
    with Database("sqlite:///guarita.db") as db:
        db.migrate()
        yield db


def test_keys_are_created_changed_listed_and_revoked(guarita, db):
    terms = ["--budget", "$2.50", "--period", "monthly", "--rate-limit", "60", "--expires", "30d"]
    token = guarita("keys", "create", "João's bot", *terms, "--models", "acme/small, acme/u*")
    key = find_key(db, token)
    assert (key.name, key.budget, key.period, key.rate_limit) == ("João's bot", 25 * 10**11, "monthly", 60)
    assert key.models == ("acme/small", "acme/u*")
    assert "2.5 monthly" in guarita("keys", "list")
    guarita("keys", "update", key.id, "--budget", "none", "--models", "none", "--expires", "2090-01-01")
    (shown,) = json.loads(guarita("keys", "list", "--json"))["data"]
    assert (shown["limit"], shown["models"], shown["requests_per_minute"]) == (None, None, 60)
    assert guarita("keys", "revoke", "João's bot") == f"Revoked João's bot ({key.id})."
    assert find_key(db, token).status == "revoked"
    assert guarita("keys", "admin").startswith("guarita-admin-")


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--budget=1,000", "no commas"),
        ("--budget=-1", "US dollars"),
        ("--budget=nan", "US dollars"),
        ("--budget=", "US dollars"),
        ("--period=daily", "without a budget"),
        ("--rate-limit=0", "from 1"),
        ("--models=acme/smal", "Did you mean 'acme/small'"),
        ("--models=", "empty list"),
        ("--expires=01/02/2090", "2030-01-31"),
    ],
)
def test_a_wrong_option_makes_no_key(guarita, db, option, complaint):
    assert complaint in guarita("keys", "create", "bot", option)
    assert list_keys(db) == []


def test_a_report_in_the_wrong_folder_makes_no_database(guarita):
    assert "There is no database" in guarita("usage")
    assert not Path("guarita.db").exists()


def test_usage_agrees_in_every_format(guarita, db):
    key = find_key(db, create_key(db, "=1+1"))
    made = add(db, [row | {"key_id": key.id} for row in rows(200)])
    cost = Decimal(sum(row["cost"] for row in made)) / 10**12
    as_json = json.loads(guarita("usage", "--by", "day,model", "--json"), parse_float=Decimal)["data"]
    assert sum(row["cost"] for row in as_json) == cost
    (as_csv,) = csv.DictReader(guarita("usage", "--by", "key", "--format", "csv").splitlines())
    assert (as_csv["key"], as_csv["requests"], Decimal(as_csv["cost"])) == ("'=1+1", "200", cost)
    assert Decimal(guarita("usage", "--by", "provider", "--key", "=1+1").split()[-1]) == cost
    day = as_json[2]["day"]
    assert [row["day"] for row in json.loads(guarita("usage", "--since", day, "--until", day, "--json"))["data"]] == [
        day
    ]


def test_a_backup_is_whole_and_overwrites_nothing(guarita, db):
    token = create_key(db, "bot")
    guarita("db", "backup", "copy.db")
    with Database("sqlite:///copy.db") as copy:
        assert find_key(copy, token).name == "bot"
    assert "already exists" in guarita("db", "backup", "guarita.db")
    assert "Cannot write" in guarita("db", "backup", "absent/copy.db")


def test_a_database_moves_to_postgres_and_carries_on(guarita, db, postgres_url, monkeypatch):
    create_key(db, "ação\\n", budget=Decimal(10**8))
    add(db, rows(50))
    in_chunks(db, roll_up)
    add(db, rows(50, seed=1))
    with db.transaction() as conn:
        conn.execute(insert(reasoning_states).values(key="a\tb", sealed=bytes(range(256)), expires=1 / 3))
    reports = [("keys", "list"), ("usage", "--by", "day,key,model,provider", "--csv")]
    before = [guarita(*report) for report in reports]
    assert "Copied and verified" in guarita("db", "copy", postgres_url)
    assert "already has rows" in guarita("db", "copy", postgres_url)
    monkeypatch.setenv("GUARITA_DATABASE", postgres_url)
    assert [guarita(*report) for report in reports] == before
    with Database(postgres_url) as moved:
        add(moved, rows(1, seed=2))
    assert guarita("usage").splitlines()[-1].split()[:2] == ["total", "101"]
