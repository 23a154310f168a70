"""Finding calls that a model wrote as text, in its own markup, and that its host failed to parse.

A model ends its turn when it calls a tool. So markup is a call only if nothing but more markup follows it, and only
if it begins a line or a sentence outside any code or quotation, is not announced as an example, and is not copied
from what the model was given to read. Anything else is text about a call.
"""

import re
from collections.abc import Iterable
from typing import Literal

from guarita.router.toolset.fitted import FittedTools
from guarita.router.toolset.markup_calls import SYNTAXES, read_calls

_FENCE = re.compile(r"^[^\S\n]*+(`{3,}|~{3,})(.*)", re.MULTILINE)
# In the sentence before the markup. A colon alone says nothing: "Let me check:" leads to real calls.
_EXAMPLE = re.compile(
    r"""(?<![\w@./-])
    (?: (?:example|exemplo|ejemplo|for\ instance|like\ (?:this|so)|would\ (?:be|look)|seria|ficaria)\b(?![.-]\w)
      | looks?\ like: | e\.g\. | i\.e\. | ex[.:] )
    (?:[^.!?\n]|[.!?]\S)*+ [\s.!?]*+\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_SPACE = re.compile(r"\s+")
_LAYOUT = re.compile(r"\\[nrt]|[\s\\]")  # With the escapes that markup gets inside a JSON result.
_LEAD_LENGTH = 300
_QUOTED_LINE = re.compile(r" {0,3}(?:>|\t| {4}|~~~)| {4}")


class MarkupScanner:
    def __init__(self, fitted: FittedTools, style: Literal["tool_call", "dsml"]) -> None:
        self._fitted = fitted
        self._syntax = SYNTAXES[style]
        self._state: Literal["text", "opened", "inside", "closed"] = "text"
        self._unread = ""  # Never longer than a tag: the start of one that the next piece may finish.
        self._held: list[str] = []
        self._blocks: list[str] = []  # The bodies of the whole blocks among what is held.
        self._body_start = 0  # In `_held`.
        self._line: list[str] = []
        self._line_quotes = False
        self._fence = ""
        self._showed = False  # An earlier block proved to be text, so a last one is another example, or half a plan.
        self._lead = ""  # The end of what was forwarded.

    def feed(self, text: str) -> str:
        """The text that may be forwarded now."""
        text, at, out = self._unread + text, 0, list[str]()
        self._unread = ""
        while at < len(text):
            at = self._read_text(text, at, out) if self._state == "text" else self._read_markup(text, at, out)
        return "".join(out)

    def close(self, sources: Iterable[str] = (), *, whole: bool = True) -> tuple[str, list[tuple[str, str]]]:
        """What was held and is text after all; or the calls, under the names and arguments that the model used.

        `sources` are the texts that it may be quoting.
        """
        last = whole and self._state == "closed" and not self._unread
        meant = last and not (self._showed or _EXAMPLE.search(self._lead) or self._copies(sources))
        calls = read_calls(self._blocks, self._fitted) if meant else []
        text = "" if calls else "".join(self._held) + self._unread
        self._state, self._held, self._blocks, self._unread = "text", [], [], ""
        return text, calls

    def _copies(self, sources: Iterable[str]) -> bool:
        markup = _LAYOUT.sub("", "".join(self._held))
        return any(markup in _LAYOUT.sub("", text) for text in sources if self._syntax.opener.search(text))

    def _read_text(self, text: str, at: int, out: list[str]) -> int:
        opener = self._syntax.opener.search(text, at)
        if not opener:
            self._forward(self._before_wait(text, at, self._syntax.openers), out)
            return len(text)
        self._forward(text[at : opener.start()], out)
        if not (self._fence or self._line_quotes) and self._may_begin():
            return self._open(opener)
        self._line_quotes = True
        self._forward(opener[0], out)
        return opener.end()

    def _read_markup(self, text: str, at: int, out: list[str]) -> int:
        if self._state == "inside":
            if closer := self._syntax.closer.search(text, at):
                self._held.append(text[at : closer.start()])
                self._blocks.append("".join(self._held[self._body_start :]))
                self._held.append(closer[0])
                self._state = "closed"
                return closer.end()
            self._held.append(self._before_wait(text, at, self._syntax.closers))
            return len(text)
        if space := _SPACE.match(text, at):
            self._held.append(space[0])
            return space.end()
        if self._state == "opened":
            if text[at] in self._syntax.body_starts:
                self._state = "inside"
                return at
        elif opener := self._syntax.opener.match(text, at):
            return self._open(opener)
        elif self._wait(text, at, self._syntax.openers):
            return len(text)
        self._line_quotes = True
        self._showed |= bool(self._blocks)
        self._forward("".join(self._held), out)
        self._state, self._held, self._blocks = "text", [], []
        return at

    def _open(self, opener: re.Match[str]) -> int:
        self._held.append(opener[0])
        self._state, self._body_start = "opened", len(self._held)
        return opener.end()

    def _wait(self, text: str, at: int, tags: tuple[str, ...]) -> bool:
        """Keep the end of `text` for the next piece, if it could be the start of one of `tags`."""
        if any(len(text) - at < len(tag) and tag.startswith(text[at:]) for tag in tags):
            self._unread = text[at:]
        return bool(self._unread)

    def _before_wait(self, text: str, at: int, tags: tuple[str, ...]) -> str:
        last = text.rfind("<", at)
        return text[at : last if last >= 0 and self._wait(text, last, tags) else None]

    def _may_begin(self) -> bool:
        line = "".join(self._line)
        self._line = [line]
        is_open = line.count("`") % 2 or line.count('"') % 2 or line.count("“") > line.count("”") or "```" in line
        return line.rstrip()[-1:] in ".!?…。" and not is_open and not _QUOTED_LINE.match(line)

    def _forward(self, text: str, out: list[str]) -> None:
        out.append(text)
        self._lead = (self._lead + text)[-_LEAD_LENGTH:]
        lines, newline, rest = text.rpartition("\n")
        if newline:
            for marks, info in _FENCE.findall("".join(self._line) + lines):
                if not self._fence:
                    self._fence = "" if "`" in info else marks
                elif marks.startswith(self._fence) and not info.strip():
                    self._fence = ""
            self._line, self._line_quotes = [], False
        self._line.append(rest)
