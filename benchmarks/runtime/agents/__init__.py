"""The same agent in each framework, as its own docs write it, on Chat Completions. Each is built once."""
