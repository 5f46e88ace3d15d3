"""Adding a channel, changing its settings, and signing it in again."""
