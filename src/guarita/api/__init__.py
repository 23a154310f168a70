"""The HTTP API: a thin edge over the router and the accounts."""
