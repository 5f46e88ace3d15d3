"""Runs a plugin's interactive setup, for the panel and REST alike."""
