"""The runtime's tables: runs, turns, confirmations and effects."""

from typing import Any

from alembic import op
from sqlalchemy import Column, Double, Integer, Text, text

revision = "0002"
down_revision = "0001"


def column(name: str, kind: Any, *, index: bool = False) -> Column[Any]:
    return Column(name, kind, nullable=False, index=index)


def upgrade() -> None:
    op.create_table(
        "guarita_runs",
        Column("id", Text, primary_key=True),
        column("conversation", Text, index=True),
        *(column(name, Text) for name in ("tenant", "principal", "status")),
        *(column(name, Double, index=True) for name in ("created", "keep_until")),
        *(column(name, Text) for name in ("record", "transcript")),
    )
    op.create_index("ix_guarita_runs_principal", "guarita_runs", ["principal", "created"])
    named = text("tenant <> ''")
    op.create_index(
        "ix_guarita_runs_tenant", "guarita_runs", ["tenant", "created"], sqlite_where=named, postgresql_where=named
    )
    rare = text("status <> 'answered'")
    op.create_index(
        "ix_guarita_runs_status", "guarita_runs", ["status", "created"], sqlite_where=rare, postgresql_where=rare
    )
    op.create_table(
        "guarita_turns",
        Column("conversation", Text, primary_key=True),
        column("holder", Text),
        column("lease_until", Double),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "guarita_confirmations",
        Column("id", Text, primary_key=True),
        column("flow", Text, index=True),
        *(column(name, Text) for name in ("action", "tenant")),
        column("principal", Text, index=True),
        Column("approver", Text),
        column("state", Text),
        column("created", Double),
        Column("expires", Double),
        column("keep_until", Double, index=True),
        column("record", Text),
    )
    op.create_index("ix_guarita_confirmations_state", "guarita_confirmations", ["state", "expires"])
    op.create_table(
        "guarita_effects",
        Column("id", Text, primary_key=True),
        column("action", Text),
        column("number", Integer),
        column("flow", Text, index=True),
        Column("tenant", Text),
        Column("principal", Text, index=True),
        column("state", Text),
        column("created", Double, index=True),
        column("lease_until", Double),
        Column("keep_until", Double, index=True),
        column("record", Text),
    )
    op.create_index("ix_guarita_effects_action", "guarita_effects", ["action", "number"], unique=True)
    op.create_index("ix_guarita_effects_state", "guarita_effects", ["state", "created"])
