"""Anthropic's Messages API."""

from guarita.dialects.anthropic.reply import MessagesReader as reader
from guarita.dialects.anthropic.request import headers, url, write, write_tools
from guarita.dialects.failures import read_error

__all__ = ["headers", "read_error", "reader", "url", "write", "write_tools"]
