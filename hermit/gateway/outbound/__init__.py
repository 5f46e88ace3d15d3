"""The way out: previews, and the delivery of a stored reply."""
