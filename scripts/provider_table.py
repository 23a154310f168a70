"""Rewrites the table in docs/providers.md from the catalog's rules: `python -m scripts.provider_table`."""

import re
from pathlib import Path

from guarita.catalog import Endpoint
from guarita.config import parse_config

PAGE = Path(__file__).parents[1] / "docs" / "providers.md"

_LOCAL = "".join(
    f'[providers.{slug}]\n[[models."{slug}/any".endpoints]]\nprovider = "{slug}"\nmodel = "any model"\n'
    'supported_parameters = ["tools", "tool_choice", "response_format"]\n'
    for slug in ("ollama", "llamacpp", "vllm")
)
_DATED = r"-20\d\d-?\d\d-?\d\d$"  # A dated name repeats its undated one.
_COLUMNS = ("Provider", "Models", "API", "Forced choice", "`none`", "One call", "`strict`", "Reasoning", "JSON schema")


def _forced(endpoint: Endpoint) -> str:
    rules = endpoint.rules
    offered = rules.tool_choices if "tool_choice" in endpoint.supported_parameters else ()
    if "required" not in offered:
        way = "named: native; required: asked" if "named" in offered else "asked"
    else:
        way = "native" if "named" in offered else "required: native; named: one tool shown"
    if way != "asked" and not rules.forced_choice_while_thinking and "reasoning" in endpoint.supported_parameters:
        return "asked" if rules.thinking == "always" else f"{way} †"
    return way


def _reasoning(endpoint: Endpoint) -> str:
    if "reasoning" not in endpoint.supported_parameters:
        return "no"
    when = {"optional": "if asked", "default": "by default", "always": "always"}[endpoint.rules.thinking]
    return f"{when}, kept" if endpoint.rules.reasoning_format else when


def _format(endpoint: Endpoint) -> str:
    rules = endpoint.rules
    listed = not endpoint.supported_parameters.isdisjoint(("response_format", "structured_outputs"))
    if not listed or "json_schema" not in rules.response_formats:
        return "asked"
    return "native" if rules.format_with_tools else "asked beside tools"


def _row(endpoint: Endpoint) -> tuple[str, ...]:
    rules = endpoint.rules
    return (
        endpoint.provider.name,
        endpoint.dialect,
        _forced(endpoint),
        "native" if "none" in rules.tool_choices and "tool_choice" in endpoint.supported_parameters else "tools hidden",
        "first kept" if rules.parallel_switch == "absent" else "native",
        "native" if rules.strict_tools else "checked",
        _reasoning(endpoint),
        _format(endpoint),
    )


def table() -> str:
    catalog = parse_config(_LOCAL, env={}).catalog
    groups: dict[tuple[str, ...], list[str]] = {}
    for slug in catalog.providers:
        for endpoint in (endpoint for model in catalog for endpoint in model.endpoints):
            # OpenRouter repeats each maker's rows.
            ours = endpoint.provider.slug == slug != "openrouter"
            if ours and "tools" in endpoint.supported_parameters and not re.search(_DATED, endpoint.model):
                groups.setdefault(_row(endpoint), []).append(endpoint.model)
    lines = [_COLUMNS, ("---",) * len(_COLUMNS)]
    lines += [(provider, ", ".join(models), *rest) for (provider, *rest), models in groups.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def with_table(page: str) -> str:
    return re.sub(r"(?s)(<!-- generated[^\n]*\n).*?(<!-- end)", lambda found: f"{found[1]}{table()}\n{found[2]}", page)


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text("utf-8")), "utf-8")
