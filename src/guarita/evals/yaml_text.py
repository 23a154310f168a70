"""YAML as maps, lists and words that know their lines. It guesses no types, and refuses what would be misread."""

import re
from typing import Any

import yaml

from guarita.evals.cases import Where
from guarita.evals.values import Plain
from guarita.wire.errors import SetupError

MAX_DEPTH = 64
MAX_VALUES = 5_000_000  # With each alias counted as what it stands for.

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_ORDER_NUMBER = re.compile(r"\s+#\d")


class Map(dict[str, Any]):
    line: int
    lines: dict[str, int]


class Seq(list[Any]):
    line: int
    lines: list[int]
    inline: bool


def read_yaml(text: str, file: str) -> Any:
    try:
        return _Reader(text, file).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        began = error.context_mark
        context = f" ({error.context} from line {began.line + 1})" if began and error.context else ""
        advice = "Indent with spaces, and put text in quotes if it holds a colon or starts with a sign."
        if pasted := re.search(r"(^ *|:|-)\xa0", text, re.MULTILINE):
            line = text.count("\n", 0, pasted.end()) + 1
            advice = f"Line {line} has a no-break space, as pasted text may. Make it a plain one."
        where = Where(file, mark.line + 1 if mark else 1)
        raise where.error(f"this is not YAML: {error.problem}{context}. {advice}") from None
    except yaml.YAMLError as error:
        raise SetupError(f"{file} is not YAML: {str(error).splitlines()[0]}. Save it as plain UTF-8 text.") from None


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self._file, self._lines = file, re.split("[\n\x85\u2028\u2029]", text)
        self._events: Any = yaml.parse(text, _LOADER)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._count = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) != "":
                if found is not None:
                    raise self._error(event, "a suite is one YAML document. Remove the `---` above.")
                found = value
        return found

    def _value(self, event: Any, depth: int) -> Any:
        before = self._count
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, f"no anchor &{event.anchor} stands above. If this is text, put it in quotes.")
            value, size = self._anchors[event.anchor]
            self._count += size
        elif event.tag is not None and event.tag != "tag:yaml.org,2002:str":
            raise self._error(event, "a suite takes no YAML tags. If this is text, put it in quotes.")
        else:
            self._count += 1
            if depth > MAX_DEPTH:
                raise self._error(event, f"this is nested more than {MAX_DEPTH} deep.")
            if isinstance(event, yaml.ScalarEvent):
                value = self._word(event)
            else:
                value = (self._map if isinstance(event, yaml.MappingStartEvent) else self._seq)(event, depth + 1)
            if event.anchor:
                self._anchors[event.anchor] = value, self._count - before
        if self._count > MAX_VALUES:
            raise self._error(event, f"the suite has more than {MAX_VALUES:,} values. Split it.")
        return value

    def _word(self, event: Any) -> str:
        value: str = event.value
        if event.style or event.tag:
            return value
        end = event.end_mark
        rest = self._lines[end.line][end.column : end.column + 40] if end.line < len(self._lines) else ""
        if _ORDER_NUMBER.match(rest):
            raise self._error(event, "YAML takes this # for the start of a comment. Put the whole text in quotes.")
        if value[-1:].isdigit() and re.match(r",\d\d(?![\d,.])", rest):
            raise self._error(event, "YAML splits this at its comma. Put it in quotes, or a space after the comma.")
        if value[:1] in ("“", "‘") and value[-1:] in ("”", "’"):
            raise self._error(event, 'these curly quotes would be part of the text. Use straight ones: "like this".')
        return Plain(value)

    def _seq(self, start: Any, depth: int) -> Seq:
        items = Seq()
        items.line, items.lines, items.inline = start.start_mark.line + 1, [], bool(start.flow_style)
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.lines.append(event.start_mark.line + 1)
            items.append(self._value(event, depth))
        return items

    def _map(self, start: Any, depth: int) -> Map:
        entries, merged = Map(), []
        entries.line, entries.lines = start.start_mark.line + 1, {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if not isinstance(key, str):
                raise self._error(event, "a key must be text. If all of this is text, put it in quotes.")
            if key in entries:
                raise self._error(event, f"`{key}` is already set on line {entries.lines[key]}. Keep one of them.")
            if key == "<<" and isinstance(key, Plain):
                merged += value if isinstance(value, Seq) else [value]
                if not all(isinstance(other, Map) for other in merged):
                    raise self._error(event, "`<<` takes the alias of a mapping.")
            else:
                entries[str(key)], entries.lines[str(key)] = value, event.start_mark.line + 1
        for other in merged:
            for key in [key for key in other if key not in entries]:
                entries[key], entries.lines[key] = other[key], other.lines[key]
        return entries

    def _error(self, event: Any, problem: str) -> SetupError:
        return Where(self._file, event.start_mark.line + 1).error(problem)
