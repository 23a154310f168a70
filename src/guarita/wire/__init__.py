"""The OpenAI chat vocabulary that every other package speaks. No I/O."""
