"""The gateways: OpenAI format in, Anthropic format upstream."""
