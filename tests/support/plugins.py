"""Small plugins, wheels, and scratch environments to install them in."""

import asyncio
import sys
import sysconfig
import venv
from asyncio.subprocess import PIPE, STDOUT
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.gateway import Process
from tests.support.programs import COLLECT_SELDOM

ROOT = Path(__file__).parents[2]


def plugin_source(key, version=1, extra=""):
    return f"""
from hermit.sdk import ChannelManifest

async def start(config, ctx):
    return None

manifest = ChannelManifest(
    manifest_version={version}, key={key!r}, namespace={key!r}, display_name={key.title()!r},
    start=start, {extra}
)
"""


async def build_wheel(project, into):
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", into),
        cwd=project,
    )
    assert await child.wait() == 0
    [wheel] = into.glob("*.whl")
    return wheel


def scratch_hermit(folder, checkout=True):
    """A Hermit whose installs go to an environment of its own, and reach no index.

    It borrows this environment's libraries, but none of its editable installs.
    """
    venv.create(environment := folder / "env", symlinks=True)
    paths = [sysconfig.get_path("purelib"), *([str(ROOT)] if checkout else [])]
    site = sysconfig.get_path("purelib", "venv", {"base": environment})
    Path(site, "borrowed.pth").write_text("\n".join([*paths, COLLECT_SELDOM]))
    return Process(
        folder / "home",
        (str(environment / "bin/python"), "-m", "hermit"),
        PIP_NO_INDEX="1",
        PIP_NO_BUILD_ISOLATION="0",  # pip reads this one backwards: 0 turns isolation off
    )


@pytest.fixture
async def scratch(tmp_path):
    running = scratch_hermit(tmp_path)
    yield running
    await running.kill()


async def run(*command, cwd=None):
    child = await asyncio.create_subprocess_exec(*command, cwd=cwd, stdout=PIPE, stderr=STDOUT)
    output = (await child.communicate())[0].decode()
    assert child.returncode == 0, output
    return output


async def uv_environment(folder, *arguments):
    """A new environment with only these packages, from the real index, and no pip."""
    venv.create(folder, symlinks=True)
    await run(find_uv_bin(), "pip", "install", "--python", folder, *arguments)
    return folder / "bin"
