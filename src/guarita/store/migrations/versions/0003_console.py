"""The console's sessions."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "guarita_console_sessions",
        Column("hash", Text, primary_key=True),
        Column("admin", Text, nullable=False),
        Column("expires", Double, nullable=False),
    )
