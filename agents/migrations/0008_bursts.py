from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("agents", "0007_conversation_settings")]

    operations = [
        migrations.AddField("turn", "alias", models.TextField(null=True)),
        migrations.AddField("turn", "burst", models.TextField(null=True)),
        migrations.AddField(
            "turn",
            "change",
            models.CharField(
                choices=[("edited", "Edited"), ("deleted", "Deleted")], max_length=16, null=True
            ),
        ),
    ]
