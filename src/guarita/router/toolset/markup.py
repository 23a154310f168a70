"""Finding calls that a model wrote as text, in its own markup, and that its host failed to parse.

A model ends its turn when it calls a tool. So markup is a call only if nothing but more markup follows it, and only
if it begins a line or a sentence outside any code or quotation. Anything else is text about a call.
"""

import re
from typing import Literal

from guarita.router.toolset.fitted import FittedTools
from guarita.router.toolset.markup_calls import SYNTAXES, read_calls

_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)", re.DOTALL)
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

    def feed(self, text: str) -> str:
        """The text that may be forwarded now."""
        text, at, out = self._unread + text, 0, list[str]()
        self._unread = ""
        while at < len(text):
            at = self._read_text(text, at, out) if self._state == "text" else self._read_markup(text, at, out)
        return "".join(out)

    def close(self) -> tuple[str, list[tuple[str, str]]]:
        """What was held and is text after all; or the calls, under the names and arguments that the model used."""
        calls = read_calls(self._blocks, self._fitted) if self._state == "closed" and not self._unread else []
        text = "" if calls else "".join(self._held) + self._unread
        self._state, self._held, self._blocks, self._unread = "text", [], [], ""
        return text, calls

    def _read_text(self, text: str, at: int, out: list[str]) -> int:
        start = text.find("<", at)
        if start != at:
            end = len(text) if start < 0 else start
            self._forward(text[at:end], out)
            return end
        if not (self._fence or self._line_quotes):
            if opener := self._syntax.opener.match(text, at):
                if self._may_begin():
                    return self._open(opener)
                self._line_quotes = True
            elif self._wait(text, at, self._syntax.openers):
                return len(text)
        self._forward("<", out)
        return at + 1

    def _read_markup(self, text: str, at: int, out: list[str]) -> int:
        if self._state == "inside":
            if closer := self._syntax.closer.search(text, at):
                self._held.append(text[at : closer.start()])
                self._blocks.append("".join(self._held[self._body_start :]))
                self._held.append(closer[0])
                self._state = "closed"
                return closer.end()
            last = text.rfind("<", at)
            self._held.append(text[at : last if last >= 0 and self._wait(text, last, self._syntax.closers) else None])
            return len(text)
        if text[at].isspace():
            self._held.append(text[at])
            return at + 1
        if self._state == "opened":
            if text[at] in self._syntax.body_starts:
                self._state = "inside"
                return at
        elif opener := self._syntax.opener.match(text, at):
            return self._open(opener)
        elif self._wait(text, at, self._syntax.openers):
            return len(text)
        self._line_quotes = True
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

    def _may_begin(self) -> bool:
        line = "".join(self._line)
        self._line = [line]
        is_open = line.count("`") % 2 or line.count('"') % 2 or line.count("“") > line.count("”") or "```" in line
        ends = line.rstrip()[-1:] in ".!?…。" and not line.rstrip().lower().endswith(("e.g.", "i.e.", " ex."))
        return ends and not is_open and not _QUOTED_LINE.match(line)

    def _forward(self, text: str, out: list[str]) -> None:
        out.append(text)
        *ends, rest = text.split("\n")
        for end in ends:
            if fence := _FENCE.match("".join(self._line) + end):
                if not self._fence:
                    self._fence = "" if "`" in fence[2] else fence[1]
                elif fence[1].startswith(self._fence) and not fence[2].strip():
                    self._fence = ""
            self._line, self._line_quotes = [], False
        self._line.append(rest)
