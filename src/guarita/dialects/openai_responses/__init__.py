"""OpenAI's Responses API, used without any state on the provider's side."""

from guarita.dialects.failures import read_error
from guarita.dialects.openai_responses.reply import ResponsesReader as reader
from guarita.dialects.openai_responses.request import headers, url, write, write_tools

__all__ = ["headers", "read_error", "reader", "url", "write", "write_tools"]
