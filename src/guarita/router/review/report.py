"""Putting a review together, with the very code that the gateway runs on a request."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Raw

from guarita.catalog.models import Endpoint, Model
from guarita.router.review.design import review_count, review_design
from guarita.router.review.documents import name_in
from guarita.router.review.findings import Finding, Fit, Review, ToolSummary
from guarita.router.review.tokens import estimate_tokens
from guarita.router.toolset import Toolset, load_tools
from guarita.wire.errors import GatewayError


def review_tools(tools: Sequence[Raw], endpoints: Iterable[Endpoint]) -> Review:
    """A tool that would be refused is reported, and the others are still reviewed."""
    findings: list[Finding] = []
    sound = list(tools)
    try:
        toolset = _load(sound)
    except GatewayError as error:
        sound = _sift(tools, findings) if error.param != "tools" else sound
        try:
            toolset = _load(sound)
        except GatewayError as error:
            return Review([], [*findings, Finding("error", "refused", None, error.message)], [])
    findings += review_count(len(tools))
    for definition in toolset.definitions:
        findings += review_design(definition)
    summaries = [ToolSummary(each.name, estimate_tokens(each.source)) for each in toolset.definitions]
    return Review(summaries, findings, [_fit(toolset, endpoint) for endpoint in endpoints] if toolset else [])


def typical_endpoints(models: Iterable[Model]) -> list[Endpoint]:
    """For each provider, a model that treats tools as most of its models do."""
    by_provider = defaultdict(list)
    for model in models:
        for endpoint in model.endpoints:
            if "tools" in endpoint.supported_parameters:
                by_provider[endpoint.provider.slug].append(endpoint)
    typical = []
    for _, endpoints in sorted(by_provider.items()):
        usual = Counter(map(_treatment, endpoints)).most_common(1)[0][0]
        typical.append(min((each for each in endpoints if _treatment(each) == usual), key=lambda e: len(e.model_id)))
    return typical


def _treatment(endpoint: Endpoint) -> tuple[object, ...]:
    rules = endpoint.rules
    return endpoint.dialect, rules.schema_style, rules.strict_tools, rules.max_strict_tools


def _load(tools: Sequence[Raw]) -> Toolset:
    return load_tools(Raw(b"[%b]" % b",".join(map(bytes, tools))))


def _sift(tools: Sequence[Raw], findings: list[Finding]) -> list[Raw]:
    sound: dict[str, Raw] = {}
    for index, tool in enumerate(tools):
        try:
            (name,) = _load([tool]).names
        except GatewayError as error:
            message = error.message.replace("`tools[0]", f"`tools[{index}]")
            findings.append(Finding("error", "refused", name_in(tool) or f"tools[{index}]", message))
            continue
        if sound.setdefault(name, tool) is not tool:
            findings.append(Finding("error", "refused", name, f"Two tools are named `{name}`. Give each its own name."))
    return list(sound.values())


def _fit(toolset: Toolset, endpoint: Endpoint) -> Fit:
    provider, model = endpoint.provider.slug, endpoint.model_id
    if "tools" not in endpoint.supported_parameters:
        return Fit(provider, model, error="This model does not take tools.")
    try:
        fitted = toolset.fit(endpoint)
    except GatewayError as error:
        return Fit(provider, model, error=error.message)
    return Fit(provider, model, estimate_tokens(bytes(fitted.wire or b"")), fitted.changes)
