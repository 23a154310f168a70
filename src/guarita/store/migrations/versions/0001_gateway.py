"""The gateway's tables: keys, budgets, the ledger and reasoning state."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def required(kind: Any, names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names.split()]


def upgrade() -> None:
    counters = op.create_table(
        "guarita_counters", Column("name", Text, primary_key=True), *required(BigInteger, "value")
    )
    op.bulk_insert(counters, [{"name": "keys", "value": 0}, {"name": "rollups", "value": 0}])
    op.create_table("guarita_admin_tokens", Column("hash", Text, primary_key=True), *required(Double, "created"))
    op.create_table(
        "guarita_keys",
        Column("id", Text, primary_key=True),
        Column("hash", Text, nullable=False, unique=True),
        Column("name", Text, nullable=False, index=True),
        *required(Text, "label"),
        *required(Double, "created"),
        Column("budget", Text),
        *required(Text, "period"),
        Column("rate_limit", Integer),
        Column("models", Text),
        Column("expires", Double),
        Column("revoked", Double),
        Column("version", BigInteger, nullable=False, index=True),
    )
    op.create_table("guarita_rate_buckets", Column("key_id", Text, primary_key=True), *required(Double, "used at"))
    op.create_table(
        "guarita_leases",
        Column("key_id", Text, primary_key=True),
        Column("holder", Text, primary_key=True),
        *required(Text, "amount"),
        *required(Integer, "wanting"),
    )
    op.create_table("guarita_holders", Column("id", Text, primary_key=True), *required(BigInteger, "beat"))
    op.create_table(
        "guarita_holds",
        Column("id", Text, primary_key=True),
        *required(Text, "key_id holder"),
        *required(Double, "created"),
        *required(Text, "endpoint model provider"),
        *required(BigInteger, "amount"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "guarita_ledger",
        Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("id", Text, nullable=False, unique=True),
        *required(Text, "key_id"),
        *required(BigInteger, "ended"),
        *required(Text, "model provider"),
        *required(Integer, "status"),
        Column("cost", BigInteger),
        *required(Integer, "estimated"),
        *required(BigInteger, "prompt_tokens completion_tokens cached_tokens reasoning_tokens"),
        Column("latency_ms", BigInteger),
        *required(Integer, "calls invalid_calls"),
        *required(Text, "record"),
    )
    op.create_table(
        "guarita_ledger_blocks",
        Column("block", BigInteger, primary_key=True),
        Column("key_id", Text, primary_key=True),
        Column("model", Text, primary_key=True),
        Column("provider", Text, primary_key=True),
        Column("failed", Integer, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_guarita_ledger_blocks_key", "guarita_ledger_blocks", ["key_id", "block"])
    op.create_table(
        "guarita_rollups",
        Column("grain", Integer, primary_key=True),
        Column("step", Integer, primary_key=True),
        Column("start", BigInteger, primary_key=True),
        Column("key_id", Text, primary_key=True),
        Column("model", Text, primary_key=True),
        Column("provider", Text, primary_key=True),
        *required(BigInteger, "requests errors estimated unpriced cost_micros cost_picos"),
        *required(BigInteger, "prompt_tokens completion_tokens cached_tokens reasoning_tokens"),
        *required(BigInteger, "timed latency_ms calls invalid_calls"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_guarita_rollups_key", "guarita_rollups", ["key_id", "grain", "step", "start"])
    op.create_table(
        "guarita_reasoning_states",
        Column("key", Text, primary_key=True),
        *required(LargeBinary, "sealed"),
        Column("expires", Double, nullable=False, index=True),
    )
