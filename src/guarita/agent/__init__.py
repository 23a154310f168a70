"""The loop, conversations and answer checks."""
