"""Documents as text, for an agent that does not take their type."""
