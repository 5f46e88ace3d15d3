"""Takes alerts about other agents out of the conversations that carried them."""

from collections import defaultdict
from typing import Any

from django.db import migrations

from hermit.vault import check_key

STAND_IN = "**Hermit:** An alert about another agent. Admins can read it under Settings, in Alerts."


def withhold(apps: Any, schema_editor: Any) -> None:
    turns = apps.get_model("agents", "Turn").objects
    alerts = apps.get_model("operations", "Alert").objects
    about = {
        f"sent:{key}": {item["agentId"] for item in items}
        for key, items in alerts.filter(destination="chat").values_list("key", "items")
    }
    carried = turns.filter(
        kind="outbound", message_id__startswith="sent:alert_", reply__startswith="**Hermit:** "
    )
    by_channel = defaultdict(list)
    for turn in carried.defer("envelope"):
        # If the alert's own row is gone, so is what it was about.
        if about.get(turn.message_id, {None}) - {turn.agent_id}:
            by_channel[turn.channel_id].append(turn)
    for channel_id, found in by_channel.items():
        _withhold_on(apps, channel_id, found)


def _withhold_on(apps: Any, channel_id: str, alerts: list[Any]) -> None:
    # Only here, so that an installation without such alerts does not load the gateway for it.
    from agents.store import withheld
    from hermit.gateway.turns import quotes

    # Migrations run before the key is checked, and this one encrypts.
    check_key(apps.get_model("agents", "Installation").objects.get().key_fingerprint)
    turns = apps.get_model("agents", "Turn").objects.filter(channel=channel_id)
    chats = apps.get_model("agents", "Conversation").objects
    states = apps.get_model("agents", "ChannelState").objects
    entries = apps.get_model("records", "Entry").objects
    told = {turn.conversation_id for turn in alerts}
    sessions = chats.filter(id__in=told).values_list("session", flat=True)
    states.update_or_create(
        channel_id=channel_id,
        account=withheld.RULES,
        key=withheld.RULES,
        defaults={"value": [quotes.ANSWERS, *map(quotes.of_chat, sessions)]},
    )
    for turn in alerts:
        if turn.pending:
            states.create(
                channel_id=channel_id, account=withheld.TEXTS, key=turn.message_id, value=turn.reply
            )
        turns.filter(id=turn.id).update(reply=STAND_IN)
        if entry := entries.filter(turn=turn.id).first():
            entries.filter(turn=turn.id).delete()  # the full-text table follows no update
            entry.words = ""
            entry.save(force_insert=True)

    texts = [quotes.Words(reply) for reply in {turn.reply for turn in alerts}]
    places = chats.filter(channel=channel_id, is_group=True) | chats.filter(id__in=told)
    quoting = turns.filter(id__gt=min(turn.id for turn in alerts), conversation__in=places)
    for turn_id, chat_id, context in list(
        quoting.exclude(context="").values_list("id", "conversation", "context")
    ):
        rest = quotes.remove(context, lambda _, name, text: quotes.Words(text).repeat(texts))
        if rest != context:
            turns.filter(id=turn_id).update(context=rest)
            told.add(chat_id)
    chats.filter(id__in=told).update(memory=None)


class Migration(migrations.Migration):
    dependencies = [("operations", "0002_chat_erased"), ("records", "0002_full_text")]
    operations = [migrations.RunPython(withhold, migrations.RunPython.noop)]
