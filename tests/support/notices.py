"""Hermit's own words that many tests expect."""

APOLOGY = "Sorry, I couldn't answer that. Please try again."
DELAYED = "My answer is delayed. I have your message, and will reply as soon as I can."
INCOMPLETE = "Sorry, part of this answer couldn't be delivered."
