"""Run by Alembic, inside the transaction that `guarita.store.schema.migrate` holds."""

from alembic import context

from guarita.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
