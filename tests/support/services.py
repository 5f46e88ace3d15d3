"""A PostgreSQL and a Redis of one's own, on loopback. Free of pytest and Django."""

import atexit
import glob
import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import psycopg
import redis

from tests.support.ports import reserved_port


class NotInstalled(Exception):
    pass


class Service:
    """`with Service() as running`. It keeps its port and its data when it is restarted."""

    child = None
    user = None
    abruptly = signal.SIGKILL

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="hermit-service-"))
        self.port = reserved_port(self)
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare(self):
        pass

    def start(self):
        log, deadline = self.folder / "log", time.monotonic() + 90
        with log.open("ab") as output:
            self.child = subprocess.Popen(
                self.command(), cwd=self.folder, user=self.user, stdout=output, stderr=output
            )
        while not self.answers():
            assert self.child.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)

    def stop(self):
        """As in a crash."""
        if self.child and self.child.poll() is None:
            self.child.send_signal(self.abruptly)
            self.child.wait()


class Postgres(Service):
    abruptly = signal.SIGQUIT

    def __init__(self, durable=False):
        """Unless `durable`, it survives its own crash but not the machine's."""
        self._durable = durable
        self._names = itertools.count()

    @property
    def url(self):
        return f"postgresql://hermit@127.0.0.1:{self.port}/postgres"

    def new_database(self, template="template1"):
        """Its URL."""
        name = f"hermit{next(self._names)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return f"{self.url.rpartition('/')[0]}/{name}"

    def prepare(self):
        initdb = _program("initdb", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True))
        self._postgres = Path(initdb).resolve().with_name("postgres")
        if os.geteuid() == 0:  # PostgreSQL does not run as root
            self.user = pwd.getpwnam("nobody").pw_uid
            os.chown(self.folder, self.user, -1)
        options = ["-D", "data", "-U", "hermit", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(
            [initdb, *options], cwd=self.folder, user=self.user, check=True, capture_output=True
        )

    def command(self):
        where = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return [self._postgres, *where, *([] if self._durable else ["-F"])]

    def answers(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(Service):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        where = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return [_program("redis-server"), *where, "--save", ""]

    def call(self, *words):
        with redis.Redis.from_url(self.url) as client:
            return client.execute_command(*words)

    def answers(self):
        try:
            return self.call("PING")
        except redis.RedisError:
            return False


@cache
def shared(kind):
    """One that lasts as long as this process."""
    service = kind().__enter__()
    atexit.register(service.__exit__)
    return service


def _program(name, *folders):
    if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *folders])):
        return found
    raise NotInstalled(f"{name} is not installed")
