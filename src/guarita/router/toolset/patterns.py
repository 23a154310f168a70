"""A schema's regular expressions, run at a bounded cost.

Most run on a linear-time engine. Those with lookaround or backreferences, which zod writes for an email address,
run on a backtracking engine whose allowance shrinks as the text grows.
"""

import re
from functools import cached_property
from typing import Literal

from jsonschema_rs import Draft202012Validator, FancyRegexOptions, RegexOptions, ValidationError, Validator

from guarita.router.cache import SizedCache

LINEAR = RegexOptions()
MAX_COST = 100_000  # Of all the patterns in a request.
_MAX_WEIGHT = 60_000
_BYTES_PER_WEIGHT = 200
_SPARE_BYTES = 300_000
_BYTES_PER_STATE = 40

_TOKEN = re.compile(
    r"""(?P<look>\(\?<?[=!]) | (?P<open>\() | (?P<close>\)) | (?P<back>\\[1-9k]) | (?P<repeat>[*+])
      | \{\s*(?P<low>\d++)\s*(?:,\s*+(?P<high>\d*+)\s*)?\}  # The engine allows spaces here.
      | \\[pPu]\{[^}]{0,64}\} | \\. | \[(?:\\.|[^\]\\])*+\]? | .""",
    re.VERBOSE | re.DOTALL,
)
# The validator matches these by counting, and compiles no repeat.
_ONE_RUN = re.compile(r"\^(\.|\\\w|\\[pP]\{\w+\}|\[(?:\\.|[^\]\\])*+\])\{\d+(?:,\d+)?\}\$")
_UNICODE_CLASS = re.compile(r"\\[pP]")
_BEYOND_ASCII = re.compile(r"^\.|^\[\^|\\[sSWDux]|[^\x00-\x7f]")
# To ignore case, the engine goes through every character of a class, which may hold a million.
_IGNORES_CASE = re.compile(r"\(\?[a-zA-Z]*i")
_VAST_CLASS = re.compile(r"\\[pP]|\[\[|-(?:\\[xu]\{|\\U|\\u[1-9a-fA-F]|[^\x00-\u0fff])")
# JavaScript takes the dash of `[\w-.]` as itself, and Python writes `\Z` for the end of the text.
_DIALECT = re.compile(r"(\\[wdsWDS])-(?!\])|(\\Z)|\\.", re.DOTALL)
# With these, `_measure` may not see what a count repeats: verbose mode, a count after `?`, and brackets in a class.
_MISLEADING = re.compile(r"\(\?[a-zA-Z-]*x|\?\{|\[\^?\]|\[[^][]*\[")
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_BACKTRACKS = (10_000, 1_000, 100, 10)

_patterns: "SizedCache[str, Pattern]" = SizedCache(20 << 20)


class Pattern:
    def __init__(self, source: str) -> None:
        self.source = source
        run = _ONE_RUN.fullmatch(source)
        measured = run[1] if run else source
        self.length, self.weight, self._looks = _measure(measured)
        if _IGNORES_CASE.search(source):
            self.weight += 10_000 * len(_VAST_CLASS.findall(source))
        self.cost = 100 + len(source) + (self.weight if self.weight <= _MAX_WEIGHT else 0)  # To compile.
        self.size = _BYTES_PER_WEIGHT * self.cost  # An estimate of its memory once compiled.
        self._steps = self.length  # For each character of a text.
        if "{" in measured and _MISLEADING.search(_ESCAPE.sub("e", measured)):
            self._steps = max(self.length, (_SPARE_BYTES + self.size) // _BYTES_PER_STATE)
        self._engines: dict[int, Validator | None] = {}

    @cached_property
    def light(self) -> bool:
        """Whether a schema's validator can run it as written, with no watch on the cost."""
        return self._steps <= 200 and self.weight <= 2000 and self._compile(self.source, 0, "ecma262") is not None

    @property
    def runnable(self) -> bool:
        return self.light or self.matches("") is not None

    def matches(self, text: str) -> bool | None:
        """None when the answer would cost too much, or no engine can read the pattern."""
        if len(text) * self._steps > 10**7:
            return None
        if not self._looks:
            engine = self._engine(0) if self.weight <= _MAX_WEIGHT else None
        else:
            # Between two backtracks a lookaround may scan the text, and again for each turn of a loop around it.
            scans = (len(text) + 1) ** min(self._looks, 20)
            allowance = next((each for each in _BACKTRACKS if each * scans <= 10**6), None)
            engine = self._engine(allowance) if allowance and self.length <= 2000 and self.weight <= 20_000 else None
        if engine is None:
            return None
        error = next(engine.iter_errors(text), None)
        if error is None:
            return True
        return False if type(error.kind).__name__.endswith("Pattern") else None

    def _engine(self, backtracks: int) -> Validator | None:
        if backtracks not in self._engines:
            source = _DIALECT.sub(lambda m: rf"{m[1]}\-" if m[1] else "$" if m[2] else m[0], self.source)
            # pydantic passes on patterns in the engine's own syntax, such as `(?i)`.
            engine = self._compile(source, backtracks, "ecma262") or self._compile(source, backtracks, "engine")
            self._engines[backtracks] = engine
        return self._engines[backtracks]

    def _compile(self, source: str, backtracks: int, syntax: Literal["ecma262", "engine"]) -> Validator | None:
        size = _SPARE_BYTES + self.size  # The engine gives up early on a pattern that was weighed too lightly.
        options = (
            FancyRegexOptions(backtracks, size, syntax=syntax) if backtracks else RegexOptions(size, syntax=syntax)
        )
        try:
            return Draft202012Validator({"pattern": source}, pattern_options=options, offline=True)
        except ValidationError:
            return None


def pattern_for(source: str) -> Pattern:
    if known := _patterns.get(source):
        return known
    pattern = Pattern(source)
    return _patterns.put(source, pattern, pattern.size)


def has_lookaround(source: str) -> bool:
    return any(token["look"] or token["back"] for token in _TOKEN.finditer(source))


def _measure(source: str) -> tuple[int, int, int]:
    """With counted repeats written out: the pattern's length, and its weight to compile (about a microsecond each).

    Then 0 if it needs no backtracking, else 1 more than the loops around its deepest lookaround.
    """
    groups = [[0, 0, 0]]
    length = weight = looks = 0  # Of the last atom, to which a repeat would apply.
    for token in _TOKEN.finditer(source):
        if token["repeat"] or token["low"]:
            digits = (token["high"] or token["low"] or "").lstrip("0")
            times = max(int(digits[:7] or 1), 1)
            length, weight = min(length * times, 10**9), min(weight * times, 10**9)
            looks += looks > 0
            continue
        group = groups[-1]
        group[:] = group[0] + length, group[1] + weight, max(group[2], looks)
        if token["look"] or token["open"]:
            groups.append([1, 1, int(bool(token["look"]))])
            length = weight = looks = 0
        elif token["close"] and len(groups) > 1:
            length, weight, looks = groups.pop()
        else:
            weight = 400 if _UNICODE_CLASS.search(token[0]) else 10 if _BEYOND_ASCII.search(token[0]) else 1
            length, looks = 1, int(bool(token["back"]))
    groups.append([length, weight, looks])
    return sum(g[0] for g in groups), sum(g[1] for g in groups), max(g[2] for g in groups)
