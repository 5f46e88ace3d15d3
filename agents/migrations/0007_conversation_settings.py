from django.db import migrations, models

import hermit.vault


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0006_outages"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="fresh_after_minutes",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="agent",
            name="history_turns",
            field=models.PositiveIntegerField(db_default=20, default=20),
        ),
        migrations.AddField(
            model_name="agent",
            name="join_messages",
            field=models.BooleanField(db_default=True, default=True),
        ),
        migrations.AddField(
            model_name="agent",
            name="language",
            field=models.CharField(db_default="en", default="en", max_length=16),
        ),
        migrations.AddField(
            model_name="agent",
            name="notices",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="agent",
            name="speech",
            field=hermit.vault.SealedField(null=True),
        ),
    ]
