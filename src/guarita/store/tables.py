"""The gateway's tables. Names carry a prefix, because an application may share the database.

Times are Unix seconds, and money is picodollars.
"""

from sqlalchemy import (
    BigInteger,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

metadata = MetaData()

# On SQLite, only a key declared INTEGER is the row's own number.
Serial = BigInteger().with_variant(Integer, "sqlite")


class Money(TypeDecorator[int]):
    """An amount of any size, as digits: 64 bits of picodollars end at $9.2 million."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: int | None, dialect: Dialect) -> str | None:
        return None if value is None else str(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> int | None:
        return None if value is None else int(value)


# `keys` is the number of the last change to a key, and `rollups` the last ledger row that the rollups include.
counters = Table(
    "guarita_counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

admin_tokens = Table(
    "guarita_admin_tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("created", Double, nullable=False),
)

keys = Table(
    "guarita_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("hash", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False, index=True),
    Column("label", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("budget", Money),
    Column("period", Text, nullable=False),
    Column("rate_limit", Integer),
    Column("models", Text),  # A JSON list.
    Column("expires", Double),
    Column("revoked", Double),
    Column("version", BigInteger, nullable=False, index=True),
)

rate_buckets = Table(
    "guarita_rate_buckets",
    metadata,
    Column("key_id", Text, primary_key=True),
    Column("used", Double, nullable=False),
    Column("at", Double, nullable=False),
)

# The part of a key's budget that one process may spend without asking.
leases = Table(
    "guarita_leases",
    metadata,
    Column("key_id", Text, primary_key=True),
    Column("holder", Text, primary_key=True),
    Column("amount", Money, nullable=False),
    Column("wanting", Integer, nullable=False),  # 1 while the holder has requests that wait for money.
)

# The processes that have leases. Each keeps changing its `beat`, so that no two clocks need agree on who is alive.
holders = Table(
    "guarita_holders",
    metadata,
    Column("id", Text, primary_key=True),
    Column("beat", BigInteger, nullable=False),
)

# What to charge for a request if its process dies. A hold means nothing once its generation is in the ledger.
holds = Table(
    "guarita_holds",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key_id", Text, nullable=False),
    Column("holder", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("endpoint", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("provider", Text, nullable=False),
    Column("amount", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# Each index here is paid for by every request. Filters find their rows through `ledger_blocks` instead.
ledger = Table(
    "guarita_ledger",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("key_id", Text, nullable=False),
    Column("ended", BigInteger, nullable=False),
    Column("model", Text, nullable=False),
    Column("provider", Text, nullable=False),
    Column("status", Integer, nullable=False),
    Column("cost", BigInteger),
    Column("estimated", Integer, nullable=False),
    Column("prompt_tokens", BigInteger, nullable=False),
    Column("completion_tokens", BigInteger, nullable=False),
    Column("cached_tokens", BigInteger, nullable=False),
    Column("reasoning_tokens", BigInteger, nullable=False),
    Column("latency_ms", BigInteger),
    Column("calls", Integer, nullable=False),
    Column("invalid_calls", Integer, nullable=False),
    Column("record", Text, nullable=False),  # The whole `Generation`, as JSON.
)

# A coarse index, kept with the rollups: which kinds of request each run of ledger rows holds.
ledger_blocks = Table(
    "guarita_ledger_blocks",
    metadata,
    Column("block", BigInteger, primary_key=True),
    Column("key_id", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("provider", Text, primary_key=True),
    Column("failed", Integer, primary_key=True),
    Index("ix_guarita_ledger_blocks_key", "key_id", "block"),
    sqlite_with_rowid=False,
)

# The cost is summed in two parts, whole microdollars and the picodollars left over, so that neither overflows.
SUMS = (
    "requests",
    "errors",
    "estimated",
    "unpriced",
    "cost_micros",
    "cost_picos",
    "prompt_tokens",
    "completion_tokens",
    "cached_tokens",
    "reasoning_tokens",
    "timed",
    "latency_ms",
    "calls",
    "invalid_calls",
)

# The ledger's sums for each minute, hour and day. `grain` says which of the key and the endpoint a row is split by.
rollups = Table(
    "guarita_rollups",
    metadata,
    Column("grain", Integer, primary_key=True),
    Column("step", Integer, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("key_id", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("provider", Text, primary_key=True),
    *(Column(name, BigInteger, nullable=False) for name in SUMS),
    Index("ix_guarita_rollups_key", "key_id", "grain", "step", "start"),
    sqlite_with_rowid=False,
)

reasoning_states = Table(
    "guarita_reasoning_states",
    metadata,
    Column("key", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("expires", Double, nullable=False, index=True),
)
