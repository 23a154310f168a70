"""What a request says, whichever API it was written for and however it was spelled."""

import json
import re
from dataclasses import dataclass, field


@dataclass
class Meaning:
    # (role, kind, value), where kind is text, image, call, result or state. Call ids are replaced by their order.
    said: list = field(default_factory=list)
    tools: list = field(default_factory=list)  # (name, description, schema)
    choice: str | dict = "auto"
    ids: list = field(default_factory=list, compare=False)
    native: list = field(default_factory=list, compare=False)  # For each entry of `said`, the object that it came from.

    def add(self, role, kind, value, source=None):
        if value or kind == "result":
            self.said.append(("system" if role == "developer" else role, kind, value))
            self.native.append(source)

    def call(self, call_id, name, arguments, source=None):
        self.ids.append(call_id)
        self.add("assistant", "call", (name, arguments), source)

    def result(self, call_id, text):
        self.add("tool", "result", (len(self.ids) - 1 - self.ids[::-1].index(call_id), text))


def named(name):
    return {"type": "function", "function": {"name": name}}


def parts_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content):
    return "\n".join(part.get("text", "") for part in parts_of(content))


def chat(body):
    meaning = Meaning(choice=body.get("tool_choice") or "auto")
    if meaning.choice == "any":
        meaning.choice = "required"
    for function in (tool["function"] for tool in body.get("tools") or ()):
        meaning.tools.append((function["name"], function.get("description") or None, function["parameters"]))
    for message in body["messages"]:
        role = message["role"]
        if role == "tool":
            meaning.result(message["tool_call_id"], text_of(message["content"]))
            continue
        for part in parts_of(message.get("content")):
            if part["type"] == "image_url":
                meaning.add(role, "image", part["image_url"]["url"])
            else:
                meaning.add(role, "text", part.get("text"))
        for call in message.get("tool_calls") or ():
            meaning.call(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
    return meaning


def responses(body):
    choice = body.get("tool_choice", "auto")
    meaning = Meaning(choice=choice if isinstance(choice, str) else named(choice["name"]))
    meaning.tools = [
        (tool["name"], tool.get("description") or None, tool["parameters"]) for tool in body.get("tools", ())
    ]
    meaning.add("system", "text", body.get("instructions"))
    for item in body["input"]:
        match item.get("type", "message"):
            case "message":
                for part in parts_of(item["content"]):
                    meaning.add(item["role"], "text", part["text"], item | {"type": "message", "content": [part]})
            case "function_call":
                meaning.call(item["call_id"], item["name"], json.loads(item["arguments"]), item)
            case "function_call_output":
                meaning.result(item["call_id"], text_of(item["output"]))
            case "reasoning":
                state = item["id"], item.get("encrypted_content"), item["summary"], item.get("content") or None
                meaning.add("assistant", "state", state, item)
    return meaning


def anthropic(body):
    choice = body.get("tool_choice", {"type": "auto"})
    meaning = Meaning(choice=named(choice["name"]) if "name" in choice else choice["type"].replace("any", "required"))
    for tool in body.get("tools", ()):
        if "input_schema" in tool:
            meaning.tools.append((tool["name"], tool.get("description") or None, tool["input_schema"]))
    for message in [{"role": "system", "content": body.get("system")}, *body["messages"]]:
        for block in parts_of(message["content"]):
            match block["type"]:
                case "text":
                    meaning.add(message["role"], "text", block["text"], block)
                case "tool_use":
                    meaning.call(block["id"], block["name"], block["input"], block)
                case "tool_result":
                    meaning.result(block["tool_use_id"], text_of(block.get("content")))
                case "thinking" | "redacted_thinking":
                    meaning.add("assistant", "state", block, block)
    return meaning


def gemini(body):
    config = body.get("toolConfig", {}).get("functionCallingConfig", {})
    meaning = Meaning(choice={"ANY": "required", "NONE": "none"}.get(config.get("mode"), "auto"))
    tools = body.get("tools", [])
    for tool in tools if isinstance(tools, list) else [tools]:
        for function in tool.get("functionDeclarations") or tool.get("function_declarations") or ():
            schema = next((value for key, value in function.items() if key.startswith("parameters")), None)
            # The older `parameters` field spells its types in capitals.
            schema = json.loads(re.sub(r'"type": "[A-Z]+"', lambda found: found[0].lower(), json.dumps(schema)))
            meaning.tools.append((function["name"], function.get("description") or None, schema))
    if len(names := config.get("allowedFunctionNames", ())) == 1:
        meaning.choice = named(names[0])
    for part in body.get("systemInstruction", {}).get("parts", ()):
        meaning.add("system", "text", part["text"])
    for content in body["contents"]:
        for part in content["parts"]:
            if call := part.get("functionCall"):
                meaning.call(call.get("id"), call["name"], call.get("args", {}), part)
            elif result := part.get("functionResponse"):
                response = result["response"]
                meaning.result(result.get("id"), response.get("output") or json.dumps(response))
            else:
                meaning.add(content["role"].replace("model", "assistant"), "text", part.get("text"), part)
            if not part.get("thoughtSignature", "c2tpcF90").startswith("c2tpcF90"):  # The placeholder means nothing.
                meaning.add("assistant", "state", part["thoughtSignature"])
    return meaning


MEANINGS = {"openai-chat": chat, "openai-responses": responses, "anthropic": anthropic, "gemini": gemini}
