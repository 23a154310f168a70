"""What the sources do not say: which of their entries are chat models on public offer, and what each API takes."""

import re
from dataclasses import dataclass
from typing import Any

Entry = dict[str, Any]  # One model in LiteLLM's file.


@dataclass(frozen=True)
class Source:
    slug: str
    litellm: str
    genai: str | None
    author: str | None  # In OpenRouter's ids. None: the provider's names already have one.
    names: str  # The sources also hold audio models, private programmes, resold models and names that never existed.

    def offers(self, name: str) -> bool:
        return bool(re.fullmatch(self.names, name))


SOURCES = [
    Source(
        "openai",
        "openai",
        "openai",
        "openai",
        r"(gpt-[\d.]+o?|o\d)(-(mini|nano|pro|turbo|codex|sol|terra|luna|astra))?(-\d{4}-\d\d-\d\d)?",
    ),
    Source("anthropic", "anthropic", "anthropic", "anthropic", r"claude-(?!mythos)[a-z]+-\d(-\d)?(-2025\d{4})?"),
    Source(
        "google",
        "gemini",
        "google",
        "google",
        r"gemini-([\d.]+-(pro|flash|flash-lite)(-preview)?|[4-9][\d.]*-[a-z]+|(pro|flash|flash-lite)-latest)",
    ),
    Source(
        "mistral",
        "mistral",
        "mistral",
        "mistralai",
        r"(mistral-(large|medium|small)|ministral-\d+b|(code|dev|magi)stral(-small|-medium)?)-(latest|\d{4}|\d-\d|4)",
    ),
    Source("deepseek", "deepseek", "deepseek", "deepseek", r"deepseek-(chat|reasoner|flash|v[4-9][\d.]*-(pro|flash))"),
    Source("qwen", "dashscope", None, "qwen", r"qwen[\d.]*(-coder|-vl)?-(max|plus|flash|turbo)"),
    Source("xai", "xai", "x-ai", "x-ai", r"grok-[\d.]+(-non-reasoning)?"),
    Source("groq", "groq", "groq", None, r"openai/gpt-oss-\d+b|qwen/.+"),
]

# In Anthropic's SDK and genai-prices but not yet in LiteLLM: each has the limits and abilities of the model named.
SUCCESSORS = {"claude-opus-5-6": "claude-opus-5-5", "claude-sonnet-5-6": "claude-sonnet-5-5"}

# Past their shutdown dates, but named by so much code that they stay listed, with the date shown.
KEPT = {"openai/gpt-5-mini", "anthropic/claude-sonnet-4.5", "google/gemini-2.5-flash"}

# Closed models cost the same at OpenRouter, whose entries in the sources can lag behind a change of price.
PASSED_ON = {"openai", "anthropic", "google", "xai"}

# LiteLLM says that these reason, which they do, but they take no setting for it or are not thinking models at all.
_NO_REASONING_SETTING = r"grok-4\.20|qwen[\d.]*-coder"

_ALWAYS = {
    "openai": "max_completion_tokens user safety_identifier prompt_cache_key",
    "anthropic": "stop",
    "google": "stop seed",
    "mistral": "stop seed frequency_penalty presence_penalty prompt_cache_key",
    "deepseek": "stop",
    "qwen": "stop seed presence_penalty",
    "xai": "seed user",
    "groq": "max_completion_tokens stop seed user",
}


def model_id(source: Source, name: str) -> str:
    if source.slug == "anthropic":
        name = re.sub(r"(?<=-\d)-(?=\d\b)", ".", name)
    return f"{source.author}/{name}" if source.author else name


def aliases(source: Source, name: str) -> list[str]:
    return [alias for alias in [f"{source.slug}/{name}"] if alias != model_id(source, name)]


def title(id: str) -> str:
    words = re.split(r"(?<!\d)-|-(?!\d)|-(?=\d{4}|\d+b)", id.partition("/")[2])
    text = " ".join(word.upper() if re.fullmatch(r"gpt|oss|vl|\d+b", word) else word.capitalize() for word in words)
    return text.replace("GPT ", "GPT-").replace("Deepseek", "DeepSeek")


def parameters(slug: str, name: str, entry: Entry) -> frozenset[str]:
    words = {"max_tokens", "response_format", *_ALWAYS[slug].split()}
    reasons = entry.get("supports_reasoning", False)
    if entry.get("supports_function_calling"):
        words |= {"tools", "tool_choice"}
        if slug not in ("google", "deepseek"):
            words.add("parallel_tool_calls")
        if slug in ("openai", "anthropic", "google"):
            words.add("strict_tool_schemas")
    if entry.get("supports_response_schema") and slug != "deepseek":
        words.add("structured_outputs")
    if reasons and not re.match(_NO_REASONING_SETTING, name):
        words |= {"reasoning", "reasoning_effort", "include_reasoning"}
    if _samples(slug, name, entry):
        words |= {"temperature", "top_p"} | ({"top_k"} if slug in ("anthropic", "google", "qwen") else set())
    if slug == "openai" and not reasons:  # The others go by the Responses API, which has none of these.
        words |= {"stop", "seed", "frequency_penalty", "presence_penalty", "logit_bias"}
    if slug == "openai" and reasons and "codex" not in name:
        words.add("verbosity")
    return frozenset(words)


def _samples(slug: str, name: str, entry: Entry) -> bool:
    if slug == "openai":  # Only while it does not reason.
        return not entry.get("supports_reasoning") or entry.get("supports_none_reasoning_effort", False)
    if slug == "google":  # Ignored from 3.5 on, and a `-latest` name may move there any day.
        return bool(re.match(r"gemini-(2|3-|3\.1)", name))
    return entry.get("supports_sampling_params", True)
