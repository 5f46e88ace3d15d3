import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0005_typed_facts"),
    ]

    operations = [
        migrations.CreateModel(
            name="Outage",
            fields=[
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="agents.agent",
                    ),
                ),
                ("since", models.FloatField()),
                ("cause", models.TextField()),
                ("down_until", models.FloatField()),
                ("probe_at", models.FloatField()),
                ("probe_turn", models.BigIntegerField(default=0)),
                ("back_at", models.FloatField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="agent",
            name="outage_wait_seconds",
            field=models.PositiveIntegerField(db_default=3600, default=3600),
        ),
        migrations.AddField(
            model_name="channelstate",
            name="expires_at",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="turn",
            name="delayed_until",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="turn",
            name="withdrawn",
            field=models.TextField(null=True),
        ),
    ]
