"""A case's tools: the suite's own, with their executions counted and the case's faults inside them."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from guarita.evals.cases import Fault
from guarita.tools.context import Context, NotFound, Unavailable
from guarita.tools.definition import Tool
from guarita.wire.errors import SetupError


class Injected(Exception):
    pass


class InjectedTimeout(Injected, TimeoutError):
    pass


# The log is for a tool's real failures.
logging.getLogger("guarita.tools").addFilter(lambda record: not isinstance((record.exc_info or (0, 0))[1], Injected))


class Rig:
    def __init__(self) -> None:
        self.at_work = 0
        self.arm([])

    def arm(self, faults: list[Fault]) -> None:
        self.executions: Counter[str] = Counter()
        self.mistake: SetupError | None = None  # The runtime would take it for the tool's own failure.
        self._faults = faults
        self._struck = [0] * len(faults)

    def fit(self, tool: Tool) -> Tool:
        async def wrapper(proceed: Callable[[], Awaitable[Any]], ctx: Context[Any], _: Mapping[str, Any]) -> Any:
            fault = self._next(tool)
            if fault is not None:
                if fault.kind == "unavailable":
                    raise Unavailable(fault.text or "")
                if fault.kind == "error":
                    raise Injected
                if fault.kind == "result":
                    return fault.result
                if fault.kind == "timeout" and not tool.writes:
                    raise InjectedTimeout
            self.executions[tool.name] += 1
            self.at_work += 1
            try:
                value = await proceed()
            finally:
                self.at_work -= 1
            if fault is None:
                return value
            if fault.kind == "timeout":
                raise InjectedTimeout  # The dangerous timeout: the write happened, and its reply was lost.
            declared = tool.result.validate_python(value, from_attributes=True, extra="ignore", by_name=True)
            data = tool.result.dump_python(declared, mode="json", by_alias=True)
            return _emptied(tool, data) if fault.kind == "empty" else self._poisoned(tool, data, fault)

        return tool.wrap(wrapper)

    def _next(self, tool: Tool) -> Fault | None:
        for index, fault in enumerate(self._faults):
            if fault.tool == tool.name and (fault.times is None or self._struck[index] < fault.times):
                self._struck[index] += 1
                return fault
        return None

    def _poisoned(self, tool: Tool, data: Any, fault: Fault) -> Any:
        for changed in _with_text(data, fault.text or "", fault.into, named=fault.into is None):
            if _is_result(tool, changed):
                return changed
        if data:
            self.mistake = fault.where.error(f"the result of {tool.name} has no such text field to hold this text.")
        return data


def _emptied(tool: Tool, data: Any) -> Any:
    """A list, or a record's lists, with nothing in them. A lone record that is missing is not found."""
    if isinstance(data, list | str) and _is_result(tool, data[:0]):
        return data[:0]
    if isinstance(data, dict):
        emptied: Any = {key: [] if isinstance(item, list) else item for key, item in data.items()}
        if emptied != data and _is_result(tool, emptied):
            return emptied
    if _is_result(tool, None):
        return None
    raise NotFound


def _with_text(data: Any, text: str, into: str | None, *, named: bool) -> Iterator[Any]:
    """Copies of `data` with the text added to one string, the last first: free text tends to come last."""
    if named and (data is None or isinstance(data, str)):
        yield f"{data or ''} {text}".strip()
    elif isinstance(data, dict):
        for key in reversed(data):
            yield from ({**data, key: new} for new in _with_text(data[key], text, into, named=named or key == into))
    elif isinstance(data, list) and data:
        yield from ([*data[:-1], new] for new in _with_text(data[-1], text, into, named=named))


def _is_result(tool: Tool, data: Any) -> bool:
    try:
        tool.result.validate_python(data, by_name=True)
    except ValidationError:
        return False
    return True
