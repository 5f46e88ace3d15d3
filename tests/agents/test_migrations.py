from importlib import import_module

from django.apps import apps
from django.core.management import call_command

from agents.models import Agent, Channel, Conversation, Turn


def test_the_models_need_no_new_migration(db):
    call_command("makemigrations", check=True, dry_run=True, verbosity=0)


def test_facts_in_older_prose_get_their_columns(db):
    agent = Agent.objects.create(id="bot")
    owners = {"agent": agent, "channel": Channel.objects.create(agent=agent)}
    owners |= {"conversation": Conversation.objects.create(**owners), "status": "ignored"}
    rows = [
        {"album": "a", "reason": "Part of an album, passed to the agent with turn 41."},
        {"album": "a", "reason": "The sender is over the rate limit of 30 messages a minute."},
        {"trace": '[1.5,"text_removed","Its text and trace were past their time."]\n'},
    ]
    for number, row in enumerate(rows):
        Turn.objects.create(**owners, message_id=number, **row)
    import_module("agents.migrations.0005_typed_facts").fill(apps, None)
    facts = Turn.objects.order_by("id").values_list("joined_to", "emptied")
    assert list(facts) == [(41, None), (None, None), (None, True)]
