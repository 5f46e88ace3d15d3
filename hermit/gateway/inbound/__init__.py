"""The way in: each message is judged and stored in one commit."""
