from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("operations", "0003_withhold_alerts"),
    ]

    operations = [
        migrations.AlterField(
            model_name="incident",
            name="kind",
            field=models.CharField(
                choices=[("agent", "Agent"), ("channel", "Channel"), ("turns", "Turns")],
                max_length=16,
            ),
        ),
    ]
