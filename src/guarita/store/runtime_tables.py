"""The runtime's tables. Each `record` is the whole versioned thing, as JSON; the other columns only find it."""

from sqlalchemy import Column, Double, Index, Integer, Table, Text, text

from guarita.store.tables import metadata

# SQLite uses a partial index only for a query that repeats its condition word for word.
UNANSWERED = text("status <> 'answered'")
HAS_TENANT = text("tenant <> ''")

runs = Table(
    "guarita_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("conversation", Text, nullable=False, index=True),
    Column("tenant", Text, nullable=False),
    Column("principal", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("created", Double, nullable=False, index=True),
    Column("keep_until", Double, nullable=False, index=True),
    Column("record", Text, nullable=False),  # For audit: no messages and no results.
    Column("transcript", Text, nullable=False),  # For the principal alone.
    Index("ix_guarita_runs_principal", "principal", "created"),
    Index("ix_guarita_runs_tenant", "tenant", "created", sqlite_where=HAS_TENANT, postgresql_where=HAS_TENANT),
    Index("ix_guarita_runs_status", "status", "created", sqlite_where=UNANSWERED, postgresql_where=UNANSWERED),
)

# A row for each conversation that a process is working on.
turns = Table(
    "guarita_turns",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("lease_until", Double, nullable=False),
    sqlite_with_rowid=False,
)

confirmations = Table(
    "guarita_confirmations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("flow", Text, nullable=False, index=True),
    Column("action", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("principal", Text, nullable=False, index=True),
    Column("approver", Text),
    Column("state", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("expires", Double),  # Null once it can no longer run, and its arguments are dropped.
    Column("keep_until", Double, nullable=False, index=True),
    Column("record", Text, nullable=False),
    Index("ix_guarita_confirmations_state", "state", "expires"),
)

effects = Table(
    "guarita_effects",
    metadata,
    Column("id", Text, primary_key=True),
    Column("action", Text, nullable=False),
    Column("number", Integer, nullable=False),  # The order of an action's attempts, whatever the clocks say.
    Column("flow", Text, nullable=False, index=True),
    Column("tenant", Text),
    Column("principal", Text, index=True),
    Column("state", Text, nullable=False),
    Column("created", Double, nullable=False, index=True),
    Column("lease_until", Double, nullable=False),
    Column("keep_until", Double, index=True),  # Null until it is settled.
    Column("record", Text, nullable=False),
    Index("ix_guarita_effects_action", "action", "number", unique=True),
    Index("ix_guarita_effects_state", "state", "created"),
)
