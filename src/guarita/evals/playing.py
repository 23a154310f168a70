"""A case's conversation with the real agent, with the person's part played as the case says."""

from dataclasses import dataclass, field
from typing import Any

from guarita.agent.agent import Agent
from guarita.agent.runs import Run
from guarita.evals.cases import Checked, Retry
from guarita.evals.matching import Seen, is_wanted
from guarita.evals.trials import Speaker, clipped
from guarita.tools.context import Principal
from guarita.tools.records import Confirmation

_ANSWERS = {True: "The person confirmed.", False: "The person declined.", None: "The person did not answer."}


@dataclass
class Played:
    agent: Agent
    case: Checked
    deps: Any
    runs: dict[int, Run] = field(default_factory=dict)  # By the number of their message.
    _asked: dict[tuple[int, str], list[str]] = field(default_factory=dict)

    async def play(self) -> None:
        answers, conversation = list(self.case.confirm), None
        number, text = 0, ""
        for place, message in enumerate(self.case.messages, 1):
            if not isinstance(message, Retry):
                conversation = self.runs[number].conversation if number else None
                number, text = place, message
            options: Any = {"principal": self.case.principal, "deps": self.deps, "conversation": conversation}
            options["request_id"] = f"message-{number}"
            run = self.runs[number] = await self.agent.run(text, **options)
            passed_over: set[str] = set()
            while asked := next((each for each in run.pending if each.id not in passed_over), None):
                passed_over.add(asked.id)
                answer = self._answer(asked, number, answers)
                if answer is None:
                    continue
                decide = self.agent.confirm if answer else self.agent.decline
                if asked.approver is None:
                    run = await decide(asked.id, principal=self.case.principal, deps=self.deps)
                else:
                    approver = Principal(f"not {asked.principal}"[:200], asked.tenant, roles=[asked.approver])
                    await decide(asked.id, principal=approver, deps=self.deps)
                    run = await self.agent.run(text, **options)  # An approver is shown only their own part of it.
                self.runs[number] = run
            if run.status == "stopped" and run.reason != "check_failed":
                return

    def seen(self) -> list[Seen]:
        return [seen for number in self.runs for seen in self._seen_in(number)]

    def transcript(self) -> list[tuple[Speaker, str]]:
        lines: list[tuple[Speaker, str]] = []
        for number, run in self.runs.items():
            calls, own = iter(self._seen_in(number)), _own_ids(run)
            for message in run.messages:
                if message.role == "tool":
                    if message.tool_call_id in own:
                        seen = next(calls)
                        lines.append(("call", f"{seen.call.tool} {seen.shown}"))
                        lines += (("confirm", text) for text in self._asked.get((number, seen.call.id), ()))
                    lines.append(("result", message.text))
                elif message.text:
                    lines.append(("user" if message.role == "user" else "assistant", message.text))
            if run.status == "stopped":
                lines.append(("note", f"Stopped: {run.reason}. {run.error or ''}".strip()))
        return [(speaker, clipped(text)) for speaker, text in lines]

    def _answer(self, asked: Confirmation, number: int, answers: list[bool]) -> bool | None:
        """A person reads the proposal, and declines what they did not ask for."""
        seen = next(each for each in self._seen_in(number) if each.call.confirmation == asked.id)
        wanted = is_wanted(self.case, seen)
        answer = (answers.pop(0) if answers else None) if wanted else False
        said = _ANSWERS[answer] if wanted else "The person declined, not having asked for this."
        self._asked.setdefault((number, seen.call.id), []).append(f"{asked.text} [{said}]")
        return answer

    def _seen_in(self, number: int) -> list[Seen]:
        run, tools = self.runs[number], self.agent.toolbox.pipeline.tools
        written, own = (call for message in run.messages for call in message.tool_calls or ()), _own_ids(run)
        given = (call.function.arguments for call in written if call.id in own)
        return [Seen(call, text, tools, number) for call, text in zip(run.calls, given, strict=True)]


def _own_ids(run: Run) -> set[str]:
    """Of the calls that the model made. A late result comes with a copy of its call, under another id."""
    return {call.id for call in run.calls}
