"""Tool definitions, and the one pipeline that every call passes."""
