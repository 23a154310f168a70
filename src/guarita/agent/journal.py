"""Conversations in the database. A run is one row, so a turn writes only itself, however long the conversation."""

import asyncio
import secrets
import time
from contextlib import suppress
from functools import partial
from typing import TypeVar

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, Select, Text, bindparam, delete, exists, insert, select, update
from sqlalchemy.exc import IntegrityError

from guarita.agent.conversations import REUSED_REQUEST_ID, Conversation, check_owner
from guarita.agent.runs import Record, StoredRun, Transcript
from guarita.store.commits import Step
from guarita.store.database import Database, upsert
from guarita.store.runtime_tables import runs, turns
from guarita.tools.calls import log
from guarita.tools.context import Conflict, Principal, Unavailable
from guarita.tools.records import Timing, check_version

T = TypeVar("T")

_encode = msgspec.json.Encoder().encode
_decode_record = msgspec.json.Decoder(Record).decode
_decode_transcript = msgspec.json.Decoder(Transcript).decode
_RUNS = select(runs.c.record, runs.c.transcript).order_by(runs.c.created)
_OF_CONVERSATION = _RUNS.where(runs.c.conversation == bindparam("conversation"))
_FIRST = _OF_CONVERSATION.limit(1)


class _Statements:
    def __init__(self, database: Database) -> None:
        mine = (turns.c.conversation == bindparam("held"), turns.c.holder == bindparam("by"))
        changing = ("status", "keep_until", "record", "transcript")
        prepare = database.prepare
        self.insert_run = prepare(insert(runs), "id", "conversation", "tenant", "principal", "created", *changing)
        # A process that lost its turn, by being silent for too long, overwrites nothing.
        fenced = update(runs).where(runs.c.id == bindparam("run"), exists().where(*mine))
        self.update_run = prepare(fenced, *changing, "run", "held", "by")
        self.hold = prepare(insert(turns), "conversation", "holder", "lease_until")
        # `write` counts no rows, so where the conversation exists this breaks NOT NULL to say so.
        unused = select(bindparam("by", type_=Text)).where(~exists().where(runs.c.conversation == bindparam("held")))
        self.hold_new = prepare(
            insert(turns).values(holder=unused.scalar_subquery()), "conversation", "lease_until", "held", "by"
        )
        self.renew = prepare(update(turns).where(*mine), "lease_until", "held", "by")
        self.release = prepare(delete(turns).where(*mine), "held", "by")
        taking = upsert(database.engine, turns)
        self.take = taking.on_conflict_do_update(
            index_elements=[turns.c.conversation],
            set_={"holder": taking.excluded.holder, "lease_until": taking.excluded.lease_until},
            where=turns.c.lease_until < bindparam("now"),
        ).returning(turns.c.holder)


_compiled: dict[str, _Statements] = {}  # By dialect: compiling would be much of a short-lived agent's work.


class DatabaseJournal:
    def __init__(self, database: Database, timing: Timing, patience: float) -> None:
        self.database, self.timing = database, timing
        self._patience = patience  # How long a message waits for the one before it.
        dialect = database.engine.dialect.name
        if dialect not in _compiled:
            _compiled[dialect] = _Statements(database)
        self.sql = _compiled[dialect]

    def start(self, conversation: str) -> Conversation:
        return _Stored(self, conversation, [], None)

    async def take(self, conversation: str, principal: Principal, *, must_exist: bool) -> Conversation:
        holder, deadline, pause = secrets.token_hex(8), time.monotonic() + self._patience, 0.005

        def attempt(conn: Connection) -> list[StoredRun] | None:
            now = time.time()
            lease = {"conversation": conversation, "holder": holder, "lease_until": now + self.timing.lease, "now": now}
            taken = conn.scalar(self.sql.take, lease) is not None
            found = _load(conn, _OF_CONVERSATION if taken else _FIRST, conversation=conversation)
            check_owner(found, principal, must_exist=must_exist)
            return found if taken else None

        async def finish(taking: "asyncio.Future[T]") -> T:
            """A caller that is cancelled must not leave a lease behind."""
            try:
                return await asyncio.shield(taking)
            except asyncio.CancelledError:
                taking.add_done_callback(lambda _: self.write_later((self.sql.release, (conversation, holder))))
                raise

        if not must_exist:  # Nearly always a first try and not a retry, which then needs no thread and no read.
            with suppress(IntegrityError):
                row = (conversation, time.time() + self.timing.lease, conversation, holder)
                await finish(self.database.write((self.sql.hold_new, row)))
                return _Stored(self, conversation, [], holder)
        while (found := await finish(asyncio.ensure_future(self.database.run(attempt)))) is None:
            if time.monotonic() > deadline:
                raise Unavailable("This conversation is still busy with an earlier message. Try again later.")
            await asyncio.sleep(pause)
            pause = min(pause * 2, 0.25)
        return _Stored(self, conversation, found, holder)

    def write_later(self, step: Step) -> None:
        self.database.write(step).add_done_callback(_report)

    async def read(self, conversation: str) -> list[StoredRun]:
        return await self.database.read(partial(_load, query=_OF_CONVERSATION, conversation=conversation))

    async def runs_of(self, principal: Principal) -> list[StoredRun]:
        theirs = _RUNS.where(runs.c.principal == principal.id, runs.c.tenant == principal.tenant)
        return await self.database.read(partial(_load, query=theirs))


class _Stored(Conversation):
    """A new conversation takes no lease until it is saved part-way, so a run that only reads costs one INSERT."""

    def __init__(self, journal: DatabaseJournal, conversation: str, found: list[StoredRun], holder: str | None) -> None:
        super().__init__(conversation, found)
        self._journal, self._holder = journal, holder
        self._renewal: asyncio.TimerHandle | None = None
        if holder is not None:
            self._renew_later()

    async def save(self, *changed: StoredRun) -> None:
        journal = self._journal
        steps: list[Step] = []
        if self._holder is None:
            self._holder = secrets.token_hex(8)
            steps.append((journal.sql.hold, (self.id, self._holder, time.time() + journal.timing.lease)))
            self._renew_later()
        try:
            await journal.database.write(*steps, *map(self._step, changed))
        except IntegrityError:
            raise Conflict(REUSED_REQUEST_ID) from None

    async def release(self, *changed: StoredRun) -> None:
        if self._renewal is not None:
            self._renewal.cancel()
        steps = list(map(self._step, changed))
        if self._holder is not None:
            steps.append((self._journal.sql.release, (self.id, self._holder)))
        if steps:
            await self._journal.database.write(*steps)

    def _step(self, run: StoredRun) -> Step:
        journal, record = self._journal, run.record
        audit = replace(record, calls=[replace(call, content="") for call in record.calls])
        keep_until = time.time() + journal.timing.keep_runs
        changing = (record.status, keep_until, _encode(audit).decode(), _encode(run.transcript).decode())
        if run.saved:
            return journal.sql.update_run, (*changing, record.id, self.id, self._holder)
        run.saved = True
        return journal.sql.insert_run, (record.id, self.id, record.tenant, record.principal, record.created, *changing)

    def _renew_later(self) -> None:
        self._renewal = asyncio.get_running_loop().call_later(self._journal.timing.lease / 3, self._renew)

    def _renew(self) -> None:
        journal = self._journal
        journal.write_later((journal.sql.renew, (time.time() + journal.timing.lease, self.id, self._holder)))
        self._renew_later()


def _load(conn: Connection, query: Select[str, str], **values: str) -> list[StoredRun]:
    found = []
    for record_json, transcript_json in conn.execute(query, values).all():
        record, transcript = _decode_record(record_json), _decode_transcript(transcript_json)
        check_version(record.version)
        for call, slot in zip(record.calls, transcript.slots, strict=True):
            call.content = transcript.messages[slot].text
        found.append(StoredRun(record, transcript, saved=True))
    return found


def _report(write: "asyncio.Future[None]") -> None:
    if not write.cancelled() and (error := write.exception()):
        log.error("A conversation's lease could not be updated", exc_info=error)
