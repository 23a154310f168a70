"""An MCP server's tools, behind the same pipeline as any other."""

from guarita.mcp.replies import McpToolError
from guarita.mcp.server import IDEMPOTENCY_KEY, McpServer

__all__ = ["IDEMPOTENCY_KEY", "McpServer", "McpToolError"]
