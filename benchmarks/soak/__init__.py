"""Streams, hang-ups, provider faults and bad requests at a steady rate: then memory, descriptors and the ledger."""
