"""Start, measure and kill one target's process tree."""

from __future__ import annotations

import os
import resource
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.relay.targets import Launch


def allow_many_connections() -> None:
    """Thousands of streams need more descriptors than the usual soft limit. Targets inherit it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 16384)), hard))


class Process:
    """A target in its own process group, with a scrubbed environment."""

    def __init__(self, launch: Launch, directory: Path, proxy: str) -> None:
        self.log = directory / "target.log"
        self.started_at = 0.0
        self._argv = launch.argv
        self._directory = directory
        self._child: subprocess.Popen[bytes] | None = None
        self._env = {
            "PATH": os.environ["PATH"],
            "HOME": str(directory),
            "TMPDIR": str(directory),
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            # Outside requests that honour a proxy end at the fakes, which refuse them.
            "HTTP_PROXY": proxy,
            "HTTPS_PROXY": proxy,
            "NO_PROXY": "127.0.0.1,localhost",
            **launch.env,
        }

    def start(self) -> None:
        self.started_at = time.monotonic()
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self._argv,
                cwd=self._directory,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def alive(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def kill(self) -> None:
        """SIGKILL the process group, and any descendant that left it."""
        if self._child is None:
            return
        tree = self._tree()
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        for member in tree:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self._child.wait(30)
        self._child = None

    def cpu_seconds(self) -> float:
        """User plus system time of the tree, exited children included."""
        total = 0.0
        for member in self._tree():
            with suppress(psutil.NoSuchProcess):
                total += sum(member.cpu_times()[:4])
        return total

    def rss_mb(self) -> float:
        total = 0
        for member in self._tree():
            with suppress(psutil.NoSuchProcess):
                total += member.memory_info().rss
        return total / 2**20

    def peak_mb(self) -> float:
        """Each member's highest resident memory so far, added up."""
        statuses = (Path(f"/proc/{member.pid}/status").read_text() for member in self._tree())
        return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1024

    def descriptors(self) -> int:
        return sum(member.num_fds() for member in self._tree())

    def _tree(self) -> list[psutil.Process]:
        if self._child is None or not self.alive():
            return []
        root = psutil.Process(self._child.pid)
        return [root, *root.children(recursive=True)]
