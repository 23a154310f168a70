"""Any order of calls, decisions, faults and waits, judged only by what the outside world saw."""

import asyncio
import itertools
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from guarita import Conflict, DidNotHappen, Happened, NotFound, Principal, Proposal, Rejected, Toolbox, anyone, tool
from guarita.store.database import Database
from guarita.tools import effects
from tests.support.refunds import calls

people = itertools.count()
faults = st.sampled_from([None, None, "refuses", "fails before", "fails after"])


class Refunds(RuleBasedStateMachine):
    def __init__(self, database, wait, clock):
        super().__init__()
        self.database, self.wait, self.clock = database, wait, clock
        self.person = Principal(f"p{next(people)}")
        self.price, self.fault, self.can_reconcile = 100, None, False
        self.asked, self.declined, self.spent = {}, set(), set()
        self.paid = []  # The order, key and amount of each payment.
        self.attempts = defaultdict(list)  # By order, whether each one paid.

        @tool.write(
            authorize=anyone,
            same_action=["order"],
            propose=lambda ctx: Proposal("Refund", self.price),
            confirm_above=50,
            reconcile=self.reconcile,
        )
        async def refund(ctx, order: str, note: int) -> None:
            pays = self.fault in (None, "fails after")
            self.attempts[order].append(pays)
            if pays:
                self.paid.append((order, ctx.idempotency_key, ctx.confirmed.amount))
            if self.fault:
                raise Rejected if self.fault == "refuses" else ConnectionError

        self.toolbox = Toolbox([refund], database=database)

    async def reconcile(self, ctx, order):
        if self.can_reconcile:
            return Happened() if self.attempts[order][-1] else DidNotHappen()
        return None

    def note(self, batch):
        for asked in batch.pending:
            self.asked.setdefault(asked.id, (asked, len(self.payments(asked.arguments["order"]))))

    def payments(self, order):
        return [payment for payment in self.paid if payment[0] == order]

    @initialize(flows=st.sets(st.sampled_from("xyz")))
    def some_questions_already_wait(self, flows):
        for flow in sorted(flows):
            self.call("a", flow, 0, None)

    @rule(order=st.sampled_from("aab"), flow=st.sampled_from("xyz"), note=st.integers(0, 1), fault=faults)
    def call(self, order, flow, note, fault):
        self.fault, before = fault, len(self.payments(order))
        turn = calls(("refund", {"order": order, "note": note}))
        self.note(self.wait(self.toolbox.flow(principal=self.person, request_id=flow).run(turn)))
        if len(self.payments(order)) > before:
            assert before == 0 and self.price <= 50, "only a first, small refund may go unconfirmed"

    @precondition(lambda self: self.asked)
    @rule(data=st.data(), answer=st.sampled_from(["confirm", "confirm", "confirm", "decline"]), fault=faults)
    def decide(self, data, answer, fault):
        asked, paid_when_asked = list(self.asked.values())[-1 - data.draw(st.integers(0, len(self.asked) - 1))]
        order = asked.arguments["order"]
        self.fault, before = fault, len(self.payments(order))
        with suppress(NotFound):
            self.wait(self.toolbox.confirm(asked.id, principal=Principal("stranger")))
            raise AssertionError("a stranger confirmed")
        with suppress(Conflict):
            self.note(self.wait(getattr(self.toolbox, answer)(asked.id, principal=self.person)))
            if answer == "decline":
                self.declined.add(asked.id)
        if len(self.payments(order)) > before:
            assert asked.id not in self.declined | self.spent and time.time() < asked.expires
            assert self.paid[-1][2] == asked.proposal.amount == self.price
            assert before == paid_when_asked and (asked.already_done is not None) == (before > 0)
            self.spent.add(asked.id)

    @rule(price=st.sampled_from([10, 100, 200]), can_reconcile=st.booleans(), seconds=st.sampled_from([0, 100, 1000]))
    def the_world_moves_on(self, price, can_reconcile, seconds):
        self.price, self.can_reconcile = price, can_reconcile
        self.clock.ahead += seconds

    @rule()
    def an_operator_looks(self):
        for effect in self.records():
            if effect["state"] == "unknown":
                truth = self.attempts[effect["arguments"]["order"]][-1]
                settle = partial(effects.settle, effect_id=effect["id"], happened=truth, by="op", reason="Looked")
                with suppress(Conflict):
                    self.wait(self.database.run(settle))

    def records(self):
        return self.wait(self.toolbox.export(self.person))["effects"]

    @invariant()
    def the_record_matches_the_world(self):
        records = self.records()
        assert len({payment[1] for payment in self.paid}) == len(self.paid), "a key was paid twice"
        for order, attempts in self.attempts.items():
            states = [record["state"] for record in records if record["arguments"]["order"] == order]
            assert "unknown" not in states[:-1], "an attempt was made past an unknown one"
            for state, paid in zip(states, attempts, strict=True):
                assert state in ("unknown", "done" if paid else "failed")

    def teardown(self):
        self.wait(self.toolbox.close())


class Clock:
    ahead = 0


def test_confirmations_and_keys(database_url, monkeypatch):
    clock, now = Clock(), time.time
    monkeypatch.setattr(time, "time", lambda: now() + clock.ahead)
    with Database(database_url) as database, asyncio.Runner() as runner:
        budget = settings(max_examples=40 if database.is_sqlite else 10, stateful_step_count=30)
        run_state_machine_as_test(lambda: Refunds(database, runner.run, clock), settings=budget)
