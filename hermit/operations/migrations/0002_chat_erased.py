from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("operations", "0001_initial")]
    operations = [
        migrations.AddField("alertsettings", "chat_erased", models.BooleanField(default=False))
    ]
