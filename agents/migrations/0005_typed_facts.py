"""Two facts that stood only in a turn's prose get columns."""

from typing import Any

from django.db import migrations, models

JOINED = "Part of an album, passed to the agent with turn "


def fill(apps: Any, schema_editor: Any) -> None:
    turns = apps.get_model("agents", "Turn").objects
    joined = turns.filter(status="ignored", reason__startswith=JOINED).exclude(album="")
    for turn_id, reason in list(joined.values_list("id", "reason")):
        turns.filter(id=turn_id).update(joined_to=int(reason.removeprefix(JOINED).rstrip(".")))
    turns.filter(text="", trace__contains=',"text_removed",').update(emptied=True)


class Migration(migrations.Migration):
    dependencies = [("agents", "0004_latest_conversations")]
    operations = [
        migrations.AddField("turn", "joined_to", models.BigIntegerField(null=True)),
        migrations.AddField("turn", "emptied", models.BooleanField(null=True)),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
