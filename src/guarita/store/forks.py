"""Surviving `fork`, as pre-forking servers and task queues do it.

A child has none of its parent's threads, and must not use its connections. With SQLite it must not even have them:
while one is open there, SQLite takes the parent's file locks for the child's own, and another process may then delete
the log that the child is writing to.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

from guarita.wire.errors import SetupError

_PATIENCE = 10  # Seconds for which a fork waits for SQLite's transactions.

_watched: "WeakSet[ForkAware]" = WeakSet()
_forking = threading.RLock()
_in_sqlite: list[int] = []  # Threads.
_left_open = _sqlite_inherited = False  # At the latest fork, and at one that led to this process.


class ForkAware:
    def __init__(self) -> None:
        with _forking:
            _watched.add(self)
        self.start_afresh()

    def start_afresh(self) -> None:
        """Makes what belongs to one process. It is called again in each child."""
        raise NotImplementedError

    def before_fork(self) -> None:
        """Called while no thread uses SQLite."""


@contextmanager
def using_sqlite() -> Iterator[None]:
    if _sqlite_inherited:
        raise SetupError("This process was forked during a SQLite transaction, so it cannot use SQLite. Use `spawn`.")
    thread = threading.get_ident()
    with _forking:
        _in_sqlite.append(thread)
    try:
        yield
    finally:
        _in_sqlite.remove(thread)


def _before() -> None:
    global _left_open
    _forking.acquire()
    deadline = time.monotonic() + _PATIENCE
    while _in_sqlite and threading.get_ident() not in _in_sqlite and time.monotonic() < deadline:
        time.sleep(0.001)
    _left_open = bool(_in_sqlite)
    if not _left_open:
        for each in list(_watched):
            each.before_fork()


def _in_child() -> None:
    global _sqlite_inherited
    _sqlite_inherited |= _left_open
    _forking.release()
    for each in list(_watched):
        each.start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_forking.release, after_in_child=_in_child)
