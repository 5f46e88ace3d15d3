"""The Celery app. Its tasks only say that conversations have work, so none needs to be kept."""

from celery import Celery
from django.conf import settings

from hermit.stores import REDIS_SECONDS

WAKE = "hermit.wake"

# Without Django's fixup, which would check the database's connections around every task.
app = Celery("hermit", broker=settings.HERMIT_REDIS_URL, fixups=[])
app.conf.update(
    task_default_queue="hermit",
    task_ignore_result=True,
    task_publish_retry=False,
    task_protocol=1,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_connection_timeout=REDIS_SECONDS,
    broker_transport_options={
        "ack_emulation": False,
        "max_retries": 0,
        "socket_connect_timeout": REDIS_SECONDS,
        "socket_timeout": REDIS_SECONDS,
    },
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=0,
)
