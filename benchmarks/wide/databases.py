"""The gateway on SQLite and on PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from benchmarks.rig import bodies, serving, site
from benchmarks.wide import Survey, dialects

NAMES = ("SQLite", "PostgreSQL")
ROWS = [
    dialects.Row("Small", "1 / 10 tools", lambda scale, _: {"tools": bodies.tools(scale)}),
    *(row for row in dialects.ROWS if row.title.startswith(("Ordinary", "Reasoning"))),
]


@contextmanager
def postgres_url(survey: Survey, *, fsync: bool = False) -> Iterator[str | None]:
    from tests.support.postgres import _server

    try:
        server = _server()
    except pytest.skip.Exception as reason:
        survey.failures.append(str(reason))
        yield None
        return
    server.start(fsync)
    server.execute("CREATE DATABASE bench")
    try:
        yield server.url("bench")
    finally:
        server.execute("DROP DATABASE bench WITH (FORCE)")
        server.stop()


def measure(survey: Survey) -> None:
    rows = [[f"{row.title} ({row.sizes})"] for row in ROWS]
    with postgres_url(survey) as url:
        names = NAMES if url else NAMES[:1]
        for name, database in zip(names, (None, url), strict=False):
            with site(survey.fake, database=database) as at, serving(at) as server, serving(at) as other:
                for row, cells in zip(ROWS, rows, strict=True):
                    cells.append(
                        dialects.cell(survey, f"{row.title}, {name}", row, "Anthropic", "plain", server, other)
                    )
    survey.add("Databases: the server's CPU ms a plain request to Anthropic", ["Request", *names], rows)
