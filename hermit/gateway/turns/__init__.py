"""Running turns: when each starts, what the agent is asked, and how it ends."""
