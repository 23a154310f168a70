"""The schema of a `response_format`. The answer is streamed as it comes, so nothing here may need restoring."""

from msgspec import Raw

from guarita.catalog.rules import Rules
from guarita.router.cache import SizedCache
from guarita.router.toolset import exact
from guarita.router.toolset.enforced import ENFORCED, Unenforceable
from guarita.router.toolset.references import BadSchema
from guarita.router.toolset.rewriting import Rewriter
from guarita.router.toolset.schema import Schema
from guarita.router.toolset.styles import STYLES
from guarita.wire.changes import Change
from guarita.wire.errors import invalid

_Fit = tuple[Raw | None, bool, tuple[Change, ...]]
_PLACE = "response_format"
_fits: SizedCache[tuple[bytes, str, bool], _Fit] = SizedCache(4 << 20)


def fit_response_schema(schema: Raw, rules: Rules, strict: bool) -> _Fit:
    """The schema to send (None if no form of it will do), whether to mark it strict, and what was changed."""
    text = bytes(schema)
    if text in (b"", b"null"):
        return Raw(text), strict, ()
    key = (text, rules.schema_style, strict)
    if fit := _fits.get(key):
        return fit
    try:
        fit = _fit(Schema(text), rules.schema_style, strict)
    except BadSchema as error:
        raise invalid(f"The schema of `{_PLACE}` {error}.", f"{_PLACE}.json_schema.schema") from None
    return _fits.put(key, fit, 500 + len(text) + len(fit[0] or b"") + 300 * len(fit[2]))


def _fit(schema: Schema, style: str, strict: bool) -> _Fit:
    lost: tuple[Change, ...] = ()
    must_enforce = style == "anthropic"  # It has no other mode for an answer.
    if style in ENFORCED and (strict or must_enforce):
        try:
            return _rewritten(ENFORCED[style](schema, _PLACE, {}, restorable=False), strict, ())
        except Unenforceable as reason:
            if must_enforce:
                return None, False, ()
            lost = (Change("dropped_parameter", f"{_PLACE}.strict", f"the provider cannot enforce {reason}"),)
            strict = False
    if style != "plain" and STYLES[style].may_change(schema):
        return _rewritten(STYLES[style](schema, _PLACE, {}, restorable=False), strict, lost)
    return Raw(schema.text), strict, lost


def _rewritten(rewriter: Rewriter, strict: bool, changes: tuple[Change, ...]) -> _Fit:
    root = rewriter.rewrite()
    text = exact.encode(root) if rewriter.changes else rewriter.schema.text
    return Raw(text), strict, (*changes, *rewriter.changes)
