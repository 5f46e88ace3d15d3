"""An agent, and the installation that it is in."""

from django.db import models

from agents.wording import Wording
from hermit.vault import SealedField


class Installation(models.Model):
    """One row."""

    key_fingerprint = models.CharField(max_length=64)
    revision = models.BigIntegerField(default=0)
    """Counts changes to agents and channels, so that any process can tell when it is behind."""
    file_mark = models.CharField(max_length=16, default="", db_default="")
    """Begins the names of the files that it stores. A restored copy has its own."""


class Agent(models.Model):
    class Access(models.TextChoices):
        PRIVATE = "private"
        PUBLIC = "public"

    id = models.CharField(primary_key=True, max_length=64)
    name = models.CharField(max_length=200)
    backend = models.CharField(max_length=64)
    config = SealedField(default=dict)
    transcription = SealedField(null=True)
    speech = SealedField(null=True)
    access = models.CharField(max_length=16, choices=Access, default=Access.PRIVATE)
    sender_rate_limit = models.PositiveIntegerField(default=30)
    sender_daily_limit = models.PositiveIntegerField(null=True)
    daily_token_limit = models.BigIntegerField(null=True)
    """0 is none. With None, only a channel that is open to anyone has one."""
    max_concurrent_turns = models.PositiveIntegerField(null=True)
    timeout_seconds = models.PositiveIntegerField(default=600)
    outage_wait_seconds = models.PositiveIntegerField(default=3600, db_default=3600)
    join_messages = models.BooleanField(default=True, db_default=True)
    history_turns = models.PositiveIntegerField(default=20, db_default=20)
    fresh_after_minutes = models.PositiveIntegerField(default=0, db_default=0)
    """A chat that was quiet for this long starts afresh. 0 is never."""
    human_command = models.BooleanField(default=False, db_default=False)
    """Senders may ask for a person with `/human`."""
    handoff_wait_minutes = models.PositiveIntegerField(default=15, db_default=15)
    """Then the agent answers again. 0 is never."""
    language = models.CharField(max_length=16, default="en", db_default="en")
    """Of Hermit's own words, where the sender's is not known."""
    notices = models.JSONField(null=True)
    """The operator's words in place of Hermit's."""
    revision = models.BigIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    def hears(self, person: str | None, group: str | None, channel_is_open: bool) -> bool:
        """Given the statuses of a sender, and of the group if there is one."""
        statuses, anyone = (person, group), channel_is_open or self.access == "public"
        return "blocked" not in statuses and (anyone or "allowed" in statuses)

    def wording(self, language: str = "") -> Wording:
        """Given the reader's language, as the platform gave it."""
        return Wording(self.language, self.notices, language)


class Outage(models.Model):
    """An agent's latest. It is kept afterwards, as the time at which the agent was last back."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True)
    since = models.FloatField()
    cause = models.TextField()
    down_until = models.FloatField()
    """The latest failure, plus the wait that the agent asked for."""
    probe_at = models.FloatField()
    """When a turn may next try the agent."""
    probe_turn = models.BigIntegerField(default=0)
    back_at = models.FloatField(null=True)
    """None while it is down."""
