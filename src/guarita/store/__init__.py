"""Tables, migrations and transactions: one set of queries for SQLite and PostgreSQL."""
