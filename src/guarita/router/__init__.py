"""Picks an endpoint, fits the request to it, sends it, checks the calls, falls back and prices the result."""
