"""The agent runtimes, each in a process of its own, against the mock provider."""
