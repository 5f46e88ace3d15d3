"""Databases with every table and no installation, since migrating is half of a first start."""

import hashlib
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import django
from filelock import FileLock

from hermit.environment import SQLITE_FILE

ROOT = Path(__file__).parents[2]
MIGRATE = """
from hermit.cli.boot import load_django
load_django()
from hermit.installation import migrate
migrate()
from django.db import connection
connection.close()
"""


def migrate(home, **stores):
    env = {name: value for name, value in os.environ.items() if not name.startswith("HERMIT_")}
    env |= {"HERMIT_HOME": str(home), "HERMIT_SECRET_KEY": "used for nothing", **stores}
    subprocess.run([sys.executable, "-c", MIGRATE], env=env, cwd=ROOT, check=True)


@cache
def sqlite_file():
    """Kept between runs, until a migration changes."""
    sources = [ROOT / "hermit/settings.py"]
    for package in ("agents", "channel_plugins", "hermit"):
        sources += sorted((ROOT / package).glob("**/migrations/*.py"))
    contents = b"".join([django.__version__.encode(), *(path.read_bytes() for path in sources)])
    file = ROOT / ".migrated_cache" / f"{hashlib.sha256(contents).hexdigest()}.sqlite3"
    file.parent.mkdir(exist_ok=True)
    with FileLock(file.with_name("lock")):
        if not file.exists():
            with tempfile.TemporaryDirectory(dir=file.parent) as home:
                migrate(home)
                Path(home, SQLITE_FILE).rename(file)
    return file
