"""The console's table."""

from sqlalchemy import Column, Double, Table, Text

from guarita.store.tables import metadata

sessions = Table(
    "guarita_console_sessions",
    metadata,
    Column("hash", Text, primary_key=True),  # Of the cookie, so that reading this table opens nothing.
    Column("admin", Text, nullable=False),  # The hash of the admin token that logged in.
    Column("expires", Double, nullable=False),
)
