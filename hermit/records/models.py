"""What `indexer` derives from turns. It has tables of its own so that replies pay for none."""

from django.db import models

from agents.models import Turn

EVERY_AGENT = ""
HOUR = 3600


class Entry(models.Model):
    """A turn as it was last indexed. It is erased with its turn.

    On SQLite, triggers copy it into a full-text table. A migration that rebuilds this table drops
    them, and must create them again.
    """

    turn = models.OneToOneField(Turn, models.CASCADE, primary_key=True)
    agent = models.CharField(max_length=64)
    channel = models.CharField(max_length=32)
    status = models.CharField(max_length=16)
    at = models.FloatField()
    seconds = models.FloatField(null=True)
    """How long the answer took, if there is one."""
    words = models.TextField()

    class Meta:
        indexes = [
            models.Index(fields=["at"], name="entry_by_time"),
            models.Index(fields=["status", "turn"], name="entry_by_status"),
            models.Index(fields=["agent", "turn"], name="entry_by_agent"),
            models.Index(fields=["agent", "status", "turn"], name="entry_by_agent_status"),
            models.Index(fields=["channel", "turn"], name="entry_by_channel"),
            models.Index(fields=["channel", "status", "turn"], name="entry_by_channel_status"),
        ]


class Tally(models.Model):
    """One hour's counts for an agent, or for `EVERY_AGENT`. They outlast erased turns."""

    agent = models.CharField(max_length=64)
    start = models.BigIntegerField()
    messages = models.BigIntegerField()
    failed = models.BigIntegerField()
    answered = models.BigIntegerField()
    seconds = models.FloatField()
    """Summed over the answered ones."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "start"], name="one_tally_an_hour")]
