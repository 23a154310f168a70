"""What a toolbox hands back, and how it goes into a history."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from guarita.tools.context import Principal
from guarita.tools.ids import new_call_id
from guarita.tools.records import Call, Confirmation, Effect
from guarita.tools.replies import member


@dataclass
class Batch:
    """What became of one turn's calls, or of one confirmation."""

    calls: list[Call]
    pending: list[Confirmation] = field(default_factory=list)  # All that waits in the flow.
    effects: list[Effect] = field(default_factory=list)  # All that the flow has done.
    unsettled: list[Effect] = field(default_factory=list)  # What may or may not have happened.
    decided: Confirmation | None = None
    # Whether a call in a history is the one that was decided. Its id cannot say: hosts repeat them.
    _is_decided: Callable[[Any], bool] = field(default=lambda call: False, repr=False, compare=False)

    @property
    def messages(self) -> list[Any]:
        """One `role: "tool"` message for each call. That of a call which waits says so."""
        return [{"role": "tool", "tool_call_id": call.id, "content": call.content} for call in self.calls]

    def add_to(self, history: list[Any]) -> None:
        """Puts the results in a history, and keeps it valid however far the conversation has moved on."""
        if self.decided is None:
            history += self.messages
            return
        [result] = self.messages
        turn = len(history) - 1
        while turn > 0 and member(history[turn], "role") == "tool":
            turn -= 1
        written = member(history[turn], "tool_calls") or () if history else ()
        places = [
            n for n in range(turn + 1, len(history)) if member(history[n], "tool_call_id") == result["tool_call_id"]
        ]
        namesakes = [call for call in written if (member(call, "id") or "") == result["tool_call_id"]]
        for place, namesake in zip(places, namesakes, strict=False):
            if self._is_decided(namesake):
                history[place] = result
                return
        function = {"name": self.decided.tool, "arguments": msgspec.json.encode(self.decided.arguments).decode()}
        call = {"id": new_call_id(), "type": "function", "function": function}
        history += [{"role": "assistant", "tool_calls": [call]}, {**result, "tool_call_id": call["id"]}]


def approvers_part(batch: Batch, decided: Call, approver: Principal) -> Batch:
    """Another person sees the call that they decided, and nothing else of the flow."""
    return Batch(
        [decided],
        [asked for asked in batch.pending if asked.approver in approver.roles],
        [effect for effect in batch.effects if effect.id == decided.effect],
        [effect for effect in batch.unsettled if effect.id == decided.effect],
        batch.decided,
        batch._is_decided,
    )
