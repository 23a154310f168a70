import pytest

from guarita.catalog.rules import maker_of, rules_for

ALL_CHOICES = ("none", "required", "named")


def has(rules, **expected):
    assert {name: getattr(rules, name) for name in expected} == expected


@pytest.mark.parametrize("slug", ["anthropic", None, "qwen"])
@pytest.mark.parametrize(
    ("model", "thinking", "switch", "forced", "sampling", "strict"),
    [
        ("claude-3-7-sonnet-20250219", "optional", "budget", "unless thinking", "without_thinking", None),
        ("claude-sonnet-4-20250514", "optional", "budget", "unless thinking", "without_thinking", None),
        ("claude-sonnet-4-5-20250929", "optional", "budget", "unless thinking", "without_thinking", 20),
        ("claude-haiku-4.5", "optional", "budget", "unless thinking", "without_thinking", 20),
        ("claude-opus-4-6", "optional", "adaptive", "yes", "without_thinking", 20),
        ("claude-opus-4-8", "optional", "adaptive", "yes", "never", 20),
        ("claude-opus-5-20260601", "default", "adaptive", "yes", "never", 20),
        ("claude-haiku-5-5", "default", "adaptive", "yes", "never", 20),
        ("claude-fable-5", "always", "adaptive", "yes", "never", 20),
        ("claude-mythos-5.2", "always", "adaptive", "no", "never", 20),
        ("claude-sonnet-5-5", "default", "adaptive", "no", "never", 20),
        ("claude-opus-5-6", "always", "adaptive", "no", "never", 256),
        ("claude-sonnet-7", "always", "adaptive", "no", "never", 256),
    ],
)
def test_claude_under_any_provider(slug, model, thinking, switch, forced, sampling, strict):
    rules = rules_for(slug, "anthropic", model)
    has(rules, thinking=thinking, thinking_switch=switch, sampling=sampling)
    has(rules, forced_choice_while_thinking=forced != "unless thinking")
    assert rules.tool_choices == (("none",) if forced == "no" else ALL_CHOICES)
    assert (rules.max_strict_tools if rules.strict_tools else None) == strict


@pytest.mark.parametrize(
    ("model", "thinking", "tools_on_chat", "lowest"),
    [
        ("o3-2025-04-16", "always", True, "low"),
        ("gpt-5-2025-08-07", "always", True, "minimal"),
        ("gpt-5-mini", "always", True, "minimal"),
        ("gpt-5.2", "optional", True, "low"),
        ("gpt-5-4-mini", "optional", False, "low"),
        ("gpt-5.5-pro", "always", False, "medium"),
        ("gpt-5.6", "default", False, "low"),
        ("gpt-6.1-terra", "default", False, "low"),
        ("gpt-6.1-sol", "always", False, "low"),
        ("gpt-7", "always", False, "low"),
    ],
)
def test_openai_reasoning_models(model, thinking, tools_on_chat, lowest):
    chat, responses = (rules_for("openai", dialect, model) for dialect in ("openai-chat", "openai-responses"))
    has(chat, preferred_dialect="openai-responses", tools_while_thinking=tools_on_chat, reasoning_format=None)
    has(responses, thinking=thinking, tools_while_thinking=True, reasoning_format="openai-responses-v1")
    assert responses.efforts[0] == lowest
    assert "max" not in chat.efforts


@pytest.mark.parametrize("model", ["gpt-4o-2024-08-06", "gpt-4.1-mini", "gpt-4-1", "gpt-5-chat-latest"])
def test_openai_models_that_do_not_reason_stay_on_chat(model):
    has(rules_for("openai", "openai-chat", model), preferred_dialect=None, sampling="always", strict_tools=True)


@pytest.mark.parametrize(
    ("model", "switch", "lowest", "sampling"),
    [
        ("gemini-2.5-pro", "budget", "minimal", "always"),
        ("gemini-3-flash-preview", "effort", "minimal", "always"),
        ("gemini-3.1-pro-preview", "effort", "low", "always"),
        ("gemini-3-5-flash-lite", "effort", "minimal", "never"),
        ("gemini-3.8-flash", "effort", "low", "never"),
        ("gemini-5-xenon", "effort", "low", "never"),
    ],
)
def test_gemini(model, switch, lowest, sampling):
    rules = rules_for(None, "gemini", model)
    has(rules, thinking="always", thinking_switch=switch, sampling=sampling)
    assert rules.efforts[0] == lowest


@pytest.mark.parametrize(
    ("slug", "model", "expected"),
    [
        (None, "anything", {"reasoning_format": "*", "tool_choices": ALL_CHOICES}),
        (
            "openrouter",
            "anthropic/claude-opus-5.5",
            {"reasoning_format": "*", "tool_choices": ("none",), "thinking_switch": "object"},
        ),
        ("deepseek", "deepseek-v5", {"thinking": "default", "forced_choice_while_thinking": False}),
        ("qwen", "qwen4-max", {"thinking": "default", "parallel_switch": "always"}),
        ("qwen", "qwen3-max", {"thinking": "optional", "thinking_needs_stream": False}),
        ("qwen", "qwen3-235b-a22b", {"thinking": "default", "thinking_needs_stream": True}),
        ("vllm", "mistralai/Devstral-Small", {"call_id_pattern": "[a-zA-Z0-9]{9}", "seed_field": "seed"}),
        ("llamacpp", "Qwen3-8B", {"call_markup": "tool_call", "needs_repairs": True, "reasoning_format": None}),
        ("ollama", "llama3", {"tool_choices": ()}),
    ],
)
def test_chat_services(slug, model, expected):
    has(rules_for(slug, "openai-chat", model), **expected)


def test_operator_has_the_last_word():
    assert rules_for("openai", "openai-chat", "gpt-4o", {"max_tools": 5}).max_tools == 5


def test_makers():
    assert [maker_of(model) for model in ("gpt-5", "gpt-oss-20b", "Qwen3-8B")] == ["openai", None, "qwen"]
