"""Loads under which Hermit must keep answering. Each module lists its own in `LOADS`."""
