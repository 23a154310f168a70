"""Guarita measured beside its peers. `scripts/bench` runs it; README.md has the method."""
