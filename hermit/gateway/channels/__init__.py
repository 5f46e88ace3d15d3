"""Running channels: starting plugins, keeping them connected, and showing their health."""
