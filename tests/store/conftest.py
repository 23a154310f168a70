from tests.support.postgres import database_url, db, postgres, postgres_url  # noqa: F401
