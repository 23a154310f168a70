"""An example shop on the runtime, the conversation that `guarita demo` shows, and the shop's eval suite."""

from pathlib import Path

SUITE = Path(__file__).with_name("shop.yaml")
