"""Tool lists and requests for tests, loaded and fitted as the gateway does it."""

import json

from msgspec import Raw

from guarita.catalog.models import Endpoint, Provider
from guarita.catalog.rules import rules_for
from guarita.router.fit import fit as fit_job
from guarita.router.job import accept
from guarita.router.state import recall
from guarita.router.toolset import load_tools

TARGETS = {
    "openai-chat": ("openai", "openai-chat", "gpt-4.1"),
    "openai": ("openai", "openai-responses", "gpt-5-mini"),
    "anthropic": ("anthropic", "anthropic", "claude-sonnet-4-5"),
    "google": ("google", "gemini", "gemini-3-flash-preview"),
    "mistral": ("mistral", "openai-chat", "mistral-large-latest"),
    "deepseek": ("deepseek", "openai-chat", "deepseek-flash"),
    "qwen": ("qwen", "openai-chat", "qwen-plus"),
}


def endpoint(target, **rules):
    slug, dialect, model = TARGETS[target]
    provider = Provider(slug, slug, dialect, "http://127.0.0.1:9/v1")
    return Endpoint(target, model, provider, model, dialect, rules_for(slug, dialect, model, rules), frozenset())


def tool(name="t", schema=None, **fields):
    return {"type": "function", "function": {"name": name, "parameters": schema, **fields}}


def obj(required=None, **properties):
    """An object schema whose properties are all required, unless told which are."""
    return {"type": "object", "properties": properties, "required": list(properties if required is None else required)}


def load(*tools):
    return load_tools(Raw(json.dumps(tools)))


def fit(schema, target="qwen", strict=False, **rules):
    """One tool, named `t`."""
    return load(tool("t", schema, strict=strict)).fit(endpoint(target, **rules))


def shown(fitted, name="t"):
    """The schema that the endpoint gets."""
    return json.loads(bytes(fitted.forms[name].parameters))


def fit_request(request, endpoint):
    """What a first attempt sends when no reasoning state was saved."""
    job = accept(request)
    return fit_job(job, recall(job.messages, {}, endpoint), endpoint)
