"""A second, naive reading of each API's replies, which shares nothing with the dialects."""

import json
from collections import defaultdict


def payloads(reply):
    if isinstance(reply, dict):
        return [reply]
    return [json.loads(line[5:]) for line in reply.splitlines() if line.startswith("data: {")]


def dig(value, *path):
    for key in path:
        value = (value or {}).get(key)
    return value or 0


def chat(reply):
    chunks = payloads(reply)
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    text, calls = "", defaultdict(lambda: ["", "", ""])
    for choice in choices:
        delta = choice.get("delta") or choice.get("message") or {}
        content = delta.get("content") or ""
        text += content if isinstance(content, str) else "".join(piece.get("text", "") for piece in content)
        for place, fragment in enumerate(delta.get("tool_calls") or ()):
            call = calls[fragment.get("index", place) if "delta" in choice else place]
            call[0] = call[0] or fragment.get("id")
            call[1] = call[1] or fragment["function"].get("name")
            call[2] += fragment["function"].get("arguments") or ""
    reason = [choice["finish_reason"] for choice in choices if choice.get("finish_reason")][-1]
    tokens = None
    for usage in filter(None, (chunk.get("usage") for chunk in chunks)):
        reasoning = dig(usage, "completion_tokens_details", "reasoning_tokens")
        tokens = (
            usage["prompt_tokens"],
            usage["completion_tokens"] + (reasoning if "cost_in_usd_ticks" in usage else 0),  # xAI
            dig(usage, "prompt_tokens_details", "cached_tokens") or dig(usage, "num_cached_tokens"),
            dig(usage, "prompt_tokens_details", "cache_write_tokens"),
            reasoning,
        )
    calls = [(call_id, name, json.loads(arguments or "{}")) for call_id, name, arguments in calls.values()]
    return text, calls, "stop" if reason == "tool_calls" else reason, tokens


def responses(reply):
    last = payloads(reply)[-1]
    response = last.get("response", last)
    items, usage = response["output"], response["usage"]
    text = "".join(part["text"] for item in items if item["type"] == "message" for part in item["content"])
    calls = [(i["call_id"], i["name"], json.loads(i["arguments"])) for i in items if i["type"] == "function_call"]
    tokens = (
        usage["input_tokens"],
        usage["output_tokens"],
        dig(usage, "input_tokens_details", "cached_tokens"),
        dig(usage, "input_tokens_details", "cache_write_tokens"),
        dig(usage, "output_tokens_details", "reasoning_tokens"),
    )
    return text, calls, {"completed": "stop", "incomplete": "length"}[response["status"]], tokens


def anthropic(reply):
    message, *events = payloads(reply)
    message = message.get("message", message)
    for event in events:
        if event["type"] == "content_block_start":
            message["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta":
            block = message["content"][event["index"]]
            for key in ("text", "partial_json"):
                block[key] = block.get(key, "") + event["delta"].get(key, "")
        elif event["type"] == "message_delta":
            message |= event["delta"] | {"usage": message["usage"] | event["usage"]}
    blocks, usage = message["content"], message["usage"]
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    calls = [
        (block["id"], block["name"], json.loads(block["partial_json"]) if block.get("partial_json") else block["input"])
        for block in blocks
        if block["type"] == "tool_use"
    ]
    cached = dig(usage, "cache_read_input_tokens"), dig(usage, "cache_creation_input_tokens")
    thinking = dig(usage, "output_tokens_details", "thinking_tokens")
    finish = {"end_turn": "stop", "tool_use": "stop", "max_tokens": "length"}[message["stop_reason"]]
    return text, calls, finish, (usage["input_tokens"] + sum(cached), usage["output_tokens"], *cached, thinking)


def gemini(reply):
    chunks = payloads(reply)
    parts = [part for chunk in chunks for part in chunk["candidates"][0]["content"].get("parts", ())]
    calls = []
    for call in (part["functionCall"] for part in parts if "functionCall" in part):
        if "name" in call:
            calls.append((call.get("id", ""), call["name"], call.get("args", {})))
        for piece in call.get("partialArgs", ()):
            name = piece["jsonPath"].removeprefix("$.")
            calls[-1][2][name] = calls[-1][2].get(name, "") + piece["stringValue"]
    usage = chunks[-1]["usageMetadata"]
    prompt = usage["promptTokenCount"]
    tokens = (
        prompt,
        usage["totalTokenCount"] - prompt,
        dig(usage, "cachedContentTokenCount"),
        0,
        dig(usage, "thoughtsTokenCount"),
    )
    finish = {"STOP": "stop", "MAX_TOKENS": "length"}[chunks[-1]["candidates"][0]["finishReason"]]
    return "".join(part.get("text", "") for part in parts if not part.get("thought")), calls, finish, tokens


ORACLES = {"openai-chat": chat, "openai-responses": responses, "anthropic": anthropic, "gemini": gemini}
