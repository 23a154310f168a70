"""Decides what of a model's reply reaches the caller, and when.

Plain and streamed replies pass the same gate; a plain one merely has every call held. Text and calls that need no
guarantee go through at once. A held call goes through after its check, and holds up the calls behind it, so that
they keep their order.
"""

from msgspec import Struct
from msgspec.structs import replace

from guarita.catalog.models import Endpoint
from guarita.router.fit import Fitted
from guarita.router.fit.options import in_words
from guarita.router.ids import new_turn
from guarita.router.job import Job
from guarita.router.reply import CallCheck
from guarita.router.toolset import MarkupScanner
from guarita.wire.changes import Change, Verdict
from guarita.wire.events import ArgumentsDelta, CallStart, Event, FinishReason, ReasoningDelta, RefusalDelta, TextDelta
from guarita.wire.messages import FunctionCall, Message, ReasoningDetail, ToolCall

MAX_CALLS = 4096


class Draft:
    """The reply so far, as the caller has it. It outlives an attempt, because a correction adds to it."""

    __slots__ = ("calls", "checks", "reasoning", "refusal", "text", "turn")

    def __init__(self) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.refusal: list[str] = []
        self.calls: list[ToolCall] = []
        self.checks: list[CallCheck] = []
        self.turn: str | None = None

    def message(self, details: list[ReasoningDetail]) -> Message:
        return Message(
            "assistant",
            "".join(self.text) or (None if self.calls or self.refusal else ""),
            self.calls or None,
            refusal="".join(self.refusal) or None,
            reasoning="".join(self.reasoning) or None,
            reasoning_details=details or None,
        )


class _Call(Struct, gc=False):
    native_id: str
    name: str
    fragments: list[str]
    permitted: bool
    number: int | None = None  # Its place in the draft, once the caller has it.
    arguments: str = ""
    verdict: Verdict | None = None  # Until it is checked.
    problem: str | None = None


class Breach(Struct):
    """A reply that cannot be delivered."""

    problem: str
    feedback: list[Message]  # The reply and what was wrong with it, for the model's next try.


class Gate:
    """One attempt's events, on their way into the draft."""

    def __init__(self, job: Job, endpoint: Endpoint, fitted: Fitted, draft: Draft, *, correcting: bool) -> None:
        self._job, self._endpoint, self._fitted, self._draft = job, endpoint, fitted, draft
        self._closed = job.choice.mode == "none" or fitted.prompt.choice == "none"
        self._hold_calls = correcting or not job.request.stream
        # Under a forced choice, text alone is a breach, so it waits for the first call.
        self._hold_text = correcting or job.choice.forced
        self._already_called = {call.function.name for call in draft.calls} if correcting else ()
        self._said: list[str] = []
        self._calls: list[_Call] = []
        self._permitted = 0
        markup = endpoint.rules.call_markup
        self._scanner = MarkupScanner(fitted.tools, markup) if markup and job.tools and not self._closed else None
        self.details: list[ReasoningDetail] = []
        self.changes: list[Change] = []
        self.written = 0  # Characters, from which to estimate tokens if the provider's count never comes.

    @property
    def verdicts(self) -> tuple[Verdict, ...]:
        return tuple([call.verdict for call in self._calls if call.verdict])

    def take(self, events: list[Event]) -> list[Event]:
        """Returns those that the caller may have now."""
        passed: list[Event] = []
        draft = self._draft
        for event in events:
            if type(event) is TextDelta:
                self.written += len(event.text)
                if self._scanner:
                    event = TextDelta(self._scanner.feed(event.text))
                self._said.append(event.text)
                if event.text and not self._hold_text:
                    draft.text.append(event.text)
                    passed.append(event)
            elif type(event) is ArgumentsDelta:
                self.written += len(event.text)
                call = self._calls[event.index]
                call.fragments.append(event.text)
                if call.number is not None:
                    passed.append(event if call.number == event.index else ArgumentsDelta(call.number, event.text))
            elif type(event) is CallStart:
                self._start(event.id, event.name, passed)
            elif type(event) is ReasoningDelta:
                self.written += len(event.text)
                if not self._job.hides_reasoning:
                    draft.reasoning.append(event.text)
                    passed.append(event)
            elif type(event) is RefusalDelta:
                draft.refusal.append(event.text)
                passed.append(event)
            elif type(event) is ReasoningDetail:
                self.details.append(replace(event, origin=self._endpoint.tag))
        return passed

    def close(self, finish: FinishReason) -> list[Event] | Breach:
        """Checks every call, and returns what was held back."""
        passed: list[Event] = []
        whole = finish in ("stop", "tool_calls")
        cut = self._calls[-1] if self._calls and not whole else None
        if self._scanner:
            self._recover(self._scanner, passed, whole=whole)
        for call in self._calls:
            self._check(call, cut=call is cut, passed=passed)
        strict = self._job.tools.strict
        spoiled = [call for call in self._calls if call.permitted and call.problem and call.name in strict]
        # Asking again cannot help a reply that ran out of tokens or was filtered, and its finish reason says so.
        if whole and not self._draft.refusal and (problem := self._breach(spoiled)):
            return Breach(problem, self._feedback())

        if self._hold_text:
            self._release_text(passed)
        for call in self._calls:
            if call.number is not None:
                continue
            if call.permitted and not (call.problem and call.name in strict):
                self._deliver(call, passed)
                passed.append(ArgumentsDelta(len(self._draft.calls) - 1, call.arguments))
                self._record(call)
            else:
                reason = "it did not pass its strict schema" if call.permitted else "the tool options rule it out"
                self.changes.append(Change("withheld_call", self._label(call), reason))
        if self.details:
            ids: dict[str | None, str] = {
                call.native_id: self._draft.calls[call.number].id for call in self._calls if call.number is not None
            }
            for index, detail in enumerate(self.details):
                detail.index, detail.id = index, ids.get(detail.id, detail.id)
        return passed

    def _start(self, native_id: str, alias: str, passed: list[Event]) -> _Call:
        name = self._fitted.tools.original(alias)
        call = _Call(native_id, name, [], self._permits(name))
        self._calls.append(call)
        if call.permitted:
            self._permitted += 1
            if self._hold_calls or self._fitted.tools.must_hold(name):
                self._hold_calls = True
            else:
                if self._hold_text:
                    self._release_text(passed)
                self._deliver(call, passed)
        return call

    def _permits(self, name: str) -> bool:
        job = self._job
        if self._closed or len(self._calls) >= MAX_CALLS:
            return False
        if job.request.parallel_tool_calls is False and (self._permitted or self._draft.calls):
            return False
        if name in self._already_called:
            return False  # The caller already has this call from the reply being corrected, and would run it twice.
        if job.choice.allowed:
            return name in job.choice.allowed
        return job.choice.mode == "auto" or name in job.tools.names

    def _deliver(self, call: _Call, passed: list[Event]) -> None:
        draft = self._draft
        if draft.turn is None:
            draft.turn = new_turn(self._endpoint, saved=bool(self.details) or self._state_may_follow())
        call.number = len(draft.calls)
        call_id = f"{draft.turn}{call.number}"
        draft.calls.append(ToolCall(call_id, FunctionCall(call.name)))
        passed.append(CallStart(call.number, call_id, call.name))

    def _state_may_follow(self) -> bool:
        """A model may reason unknown to the rules, and most APIs stream its state after the call has begun."""
        endpoint, fitted = self._endpoint, self._fitted
        late = fitted.prompt.stream and endpoint.dialect != "anthropic"
        return endpoint.rules.reasoning_format is not None and (fitted.thinking or late)

    def _release_text(self, passed: list[Event]) -> None:
        self._hold_text = False
        text = "".join(self._said)
        if self._draft.text:
            # The corrected reply's text is already out. This one's is news only if the model gave up on the call.
            text = "" if self._permitted or not text else f"\n\n{text}"
        if text:
            self._draft.text.append(text)
            passed.append(TextDelta(text))

    def _recover(self, scanner: MarkupScanner, passed: list[Event], *, whole: bool) -> None:
        self._scanner, self._hold_calls = None, True
        sources = (message.text for message in self._job.messages if message.role in ("user", "tool"))
        text, found = scanner.close(sources, whole=whole)
        passed += self.take([TextDelta(text)])
        made = {(call.name, "".join("".join(call.fragments).split())) for call in self._calls}
        for alias, arguments in found:
            if (self._fitted.tools.original(alias), "".join(arguments.split())) not in made:
                call = self._start("", alias, passed)
                call.fragments.append(arguments)
                self.changes.append(Change("recovered_call", self._label(call), "the model wrote it as text"))

    def _check(self, call: _Call, *, cut: bool, passed: list[Event]) -> None:
        written = "".join(call.fragments)
        if cut:
            call.arguments, call.verdict, call.problem = written, "cut", "The reply ended before this call did."
        else:
            checked = self._fitted.tools.check(call.name, written, repair=call.number is None)
            call.arguments, call.verdict, call.problem = checked.arguments, checked.verdict, checked.problem
            self.changes += checked.changes
        if call.number is not None:
            if not cut and not written.strip():
                passed.append(ArgumentsDelta(call.number, "{}"))
            self._record(call)

    def _record(self, call: _Call) -> None:
        assert call.number is not None and call.verdict
        delivered = self._draft.calls[call.number]
        delivered.function.arguments = call.arguments
        self._draft.checks.append(CallCheck(delivered.id, call.verdict, call.problem))

    def _breach(self, spoiled: list[_Call]) -> str | None:
        if spoiled:
            return f"its call to the strict tool {spoiled[0].name} is invalid: {spoiled[0].problem}"
        if self._permitted or self._draft.calls:
            return None
        if self._calls:
            return "it called a tool that tool_choice rules out"
        return "it answered in text, but tool_choice demands a call" if self._job.choice.forced else None

    def _feedback(self) -> list[Message]:
        demand = in_words(self._job.choice, self._fitted.tools)
        said = Message("assistant", "".join(self._said), reasoning_details=self.details)
        said.tool_calls, results = [], []
        for number, call in enumerate(self._calls):
            if call.number is not None:
                result = "Accepted; its result will come later. Do not call it again."
            elif not call.permitted:
                result = "Not run: this call is not allowed now."
            elif call.problem:
                result = f"Not run: {call.problem} Call it again with corrected arguments."
            else:
                result = "Not run, because another call in this turn was invalid. Call it again."
            call_id = call.native_id or f"withheld{number}"
            said.tool_calls.append(ToolCall(call_id, FunctionCall(call.name, call.arguments)))
            results.append(Message("tool", result, tool_call_id=call_id))
        return [said, *results] if self._permitted else [said, *results, Message("user", demand)]

    def _label(self, call: _Call) -> str:
        """A name that the model made up is its own text, which the ledger does not hold."""
        return call.name if call.name in self._job.tools.names else "(unknown tool)"
