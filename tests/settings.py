"""The real settings, on a data folder of this test process's own.

With TEST_DATABASE=postgresql, on a PostgreSQL and a Redis of its own too.
"""

import atexit
import gc
import os
import shutil
import sys
import tempfile

# Some images turn bytecode off, and each process that a test starts would compile Hermit again.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# As in a server: imports make no garbage, so the collector need not look for it so often.
gc.set_threshold(50_000, 10, 10)

# In memory where there is room, since every commit waits for the disk.
_roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 1 << 30
_home = tempfile.mkdtemp(prefix="hermit-test-", dir="/dev/shm" if _roomy else None)
atexit.register(shutil.rmtree, _home, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith("HERMIT_")]:
    del os.environ[_name]
os.environ["HERMIT_HOME"] = _home
os.environ["HERMIT_ADMIN_TOKEN"] = "test-admin-token-0123456789"
# Tests read and seed rows from the event loop.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"

from hermit.settings import *  # noqa: E402, F403
from hermit.settings import CACHES, DATABASES, INSTALLED_APPS  # noqa: E402

if os.environ.get("TEST_DATABASE") == "postgresql":
    from hermit import stores
    from tests.support import services

    # The gateway in the tests' own process is then a whole cluster: server and worker in one.
    HERMIT_SCALED_OUT, HERMIT_REDIS_URL = True, services.shared(services.Redis).url
    HERMIT_NODE = "tests.support.whole_node.WholeNode"
    DATABASES["default"] = stores.database(services.shared(services.Postgres).url)
    CACHES["setup"] = stores.cache(HERMIT_REDIS_URL)
    INSTALLED_APPS.append("hermit.gateway.cluster")
else:
    DATABASES["default"]["TEST"] = {"NAME": os.path.join(_home, "test.sqlite3")}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
