"""Turns whose answer the caller collects: slots, `invoke` and the test chat."""
