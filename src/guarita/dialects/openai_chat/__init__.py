"""OpenAI's Chat Completions, and the many services that imitate it."""

from guarita.dialects.failures import read_error
from guarita.dialects.openai_chat.reply import ChatReader as reader
from guarita.dialects.openai_chat.request import headers, url, write, write_tools

__all__ = ["headers", "read_error", "reader", "url", "write", "write_tools"]
