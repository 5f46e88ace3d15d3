"""schemathesis sends what the OpenAPI file allows, and much that it does not."""

import asyncio
import os
import sys

import pytest

from tests.support.browser import operator
from tests.support.furnished import furnish
from tests.support.plugins import ROOT
from tests.support.programs import COLLECT_SELDOM

EXAMPLES = 12
SCHEMATHESIS = f"{COLLECT_SELDOM}; from schemathesis.cli import schemathesis; schemathesis()"


@pytest.mark.timeout(600)
@pytest.mark.parametrize("ids", ["real", "generated"])
async def test_no_request_breaks_the_server(sealed_off, chat, tmp_path, ids):
    hermit, options = sealed_off, []
    known = await furnish(hermit, chat)
    config = tmp_path / "schemathesis.toml"
    config.write_text("")
    if ids == "real":
        del known["slot_token"]
        known["operator_id"] = operator().id
        lines = [f'"path.{name}" = "{value}"' for name, value in known.items()]
        config.write_text("\n".join(["[parameters]", *lines]))
        # One would remove what the others need, and the other never ends.
        options = ["--exclude-method=DELETE", "--exclude-path-regex=/events$"]
    run = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", SCHEMATHESIS, f"--config-file={config}", "--no-color", "run"),
        *(f"{hermit.url}/api/openapi.json", f"--header=Authorization: Bearer {hermit.token}"),
        *("--checks=not_a_server_error", "--phases=fuzzing", "--mode=all", "--max-redirects=0"),
        *("--seed=1", f"--max-examples={EXAMPLES}", "--generation-database=none", "--no-shrink"),
        *("--suppress-health-check=all", "--request-timeout=60", *options),
        cwd=tmp_path,
        # Where it keeps its tables of characters, which take seconds to make.
        env=os.environ | {"HYPOTHESIS_STORAGE_DIRECTORY": str(ROOT / ".hypothesis")},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        output = (await run.communicate())[0].decode()
    finally:
        if run.returncode is None:
            run.kill()
    assert run.returncode == 0 and "passed" in output, output
