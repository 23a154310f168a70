from tests.support.postgres import database_url, postgres, postgres_url  # noqa: F401
from tests.support.refunds import shop, sqlite_url  # noqa: F401
