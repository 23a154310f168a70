"""`guarita check`."""

import pkgutil
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from cyclopts import Parameter
from msgspec import Raw

from guarita.cli.options import Flag
from guarita.cli.output import print_table, printable, printable_json
from guarita.config import load_config
from guarita.router.review import Fit, Review, review_tools, tools_in, typical_endpoints
from guarita.wire.errors import GatewayError, SetupError

_LEVELS = ("error", "warning", "note")
_SHOWN = 6


def command(
    source: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    model: Annotated[list[str] | None, Parameter(negative="")] = None,
    fail_on: Literal["error", "warning", "note"] = "error",
    everything: Annotated[Flag, Parameter(name="--all")] = False,
    as_json: Annotated[Flag, Parameter(name="--json")] = False,
    config: Path | None = None,
) -> None:
    """Show what each provider would make of your tools, and what is weak in their design.

    Parameters
    ----------
    source
        A JSON file with an OpenAI tools list, a whole request or an MCP tools/list reply; - for standard input; or
        module:name, for a Toolbox, an Agent or a list of tools.
    model
        Check for this model, in place of a typical one of each provider. May be repeated.
    fail_on
        Exit with status 1 on a finding of this level or a graver one.
    everything
        List every place, not only the first few of each finding.
    as_json
        Print the whole review as JSON.
    config
        The configuration file. The default is ./guarita.toml, if there is one.
    """
    tools = _read(source)
    catalog = load_config(config, require_keys=False).catalog
    chosen = [endpoint for id in dict.fromkeys(model or ()) for endpoint in catalog.require(id).endpoints]
    review = review_tools(tools, chosen or typical_endpoints(catalog))
    if as_json:
        sys.stdout.buffer.write(printable_json(msgspec.json.format(msgspec.json.encode(review))) + b"\n")
    else:
        _print_review(review, None if everything else _SHOWN)
    if review.refused or any(_LEVELS.index(each.level) <= _LEVELS.index(fail_on) for each in review.findings):
        sys.exit(1)


def _read(source: str) -> list[Raw]:
    if re.fullmatch(r"[\w.]+:[\w.]+", source) and not Path(source).exists():
        return _imported(source)
    if source.endswith(".py"):
        raise SetupError(f"Name Python tools as module:name, such as {Path(source).stem}:TOOLS, in that file's folder.")
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig") if source == "-" else Path(source).read_text("utf-8-sig")
        return tools_in(text)
    except OSError as error:
        raise SetupError(f"Cannot read {source}: {error.strerror}. Give a JSON file, or module:name.") from None
    except UnicodeDecodeError:
        raise SetupError(f"{source} is not UTF-8 text. Save it as UTF-8.") from None
    except GatewayError as error:
        raise SetupError(f"{source}: {error.message}") from None


def _imported(source: str) -> list[Raw]:
    from guarita.tools.definition import Tool
    from guarita.tools.toolbox import Toolbox

    sys.path.insert(0, str(Path.cwd()))
    try:
        with redirect_stdout(sys.stderr):
            found = pkgutil.resolve_name(source)
    except Exception as error:  # The user's own code runs here.
        raise SetupError(f"Cannot import {source}: {type(error).__name__}: {error}") from None
    found = getattr(found, "toolbox", found)
    tools = list(found.pipeline.tools.values()) if isinstance(found, Toolbox) else found
    if not isinstance(tools, list | tuple) or not tools or not all(isinstance(each, Tool) for each in tools):
        raise SetupError(f"{source} must be a Toolbox, an Agent or a list of tools, and hold at least one tool.")
    return [Raw(each.definition) for each in tools]


def _print_review(review: Review, limit: int | None) -> None:
    if review.providers:
        print_table(
            ["PROVIDER", "MODEL", "~TOKENS", "REWRITTEN", "LOST"],
            map(_row, review.providers),
            right=("~TOKENS", "REWRITTEN", "LOST"),
        )
        largest = sorted(review.tools, key=lambda tool: -tool.estimated_tokens)
        costs = _some((f"{tool.name} ~{tool.estimated_tokens:,}" for tool in largest), limit)
        _say(f"\nTokens are estimates, and are paid on every request: {costs}")
    for fit in review.providers:
        places = defaultdict(list)
        for change in fit.changes:
            if change.kind in ("renamed_tool", "renamed_property"):
                places["renamed"].append(f"{change.where} ({change.detail})")
            else:
                fate = "lost" if change.kind == "lost_constraint" else "rewritten"
                places[f"{fate}: {change.detail}"].append(change.where)
        if places or fit.error:
            _say(f"\n{fit.provider} ({fit.model})" + (f"\n  error: {fit.error}" if fit.error else ""))
        for heading in sorted(places):
            _say(f"  {heading}\n    {_some(places[heading], limit)}")

    groups: dict[tuple[int, str, str], list[str]] = defaultdict(list)
    for finding in review.findings:
        named = [f"{finding.tool}.{place}".removesuffix(".(root)") for place in finding.places] or [finding.tool or ""]
        groups[_LEVELS.index(finding.level), finding.code, finding.message] += filter(None, named)
    for (level, code, message), named in sorted(groups.items()):
        _say(f"\n{_LEVELS[level]} [{code}] {message}" + (f"\n    {_some(named, limit)}" if named else ""))
    counts = [(sum(each.level == level for each in review.findings), level) for level in _LEVELS]
    counts[0] = (counts[0][0] + sum(fit.error is not None for fit in review.providers), "error")
    _say("\n" + ", ".join(f"{n} {word}{'s' * (n != 1)}" for n, word in [(len(review.tools), "usable tool"), *counts]))


def _row(fit: Fit) -> list[str]:
    if fit.error:
        return [fit.provider, fit.model, "refused", "", ""]
    lost = sum(change.kind == "lost_constraint" for change in fit.changes)
    return [fit.provider, fit.model, f"{fit.estimated_tokens:,}", str(len(fit.changes) - lost), str(lost)]


def _some(names: Iterable[str], limit: int | None) -> str:
    listed = [" ".join(name.split()) for name in names]
    rest = len(listed) - len(listed[:limit])
    return ", ".join(listed[:limit]) + (f" and {rest} more (--all lists them)" if rest else "")


def _say(text: str) -> None:
    print(printable(text))
