"""Google's generateContent API."""

from guarita.dialects.failures import read_error
from guarita.dialects.gemini.reply import GeminiReader as reader
from guarita.dialects.gemini.request import headers, url, write, write_tools

__all__ = ["headers", "read_error", "reader", "url", "write", "write_tools"]
