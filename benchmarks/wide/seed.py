"""Fills `$HERMIT_HOME` with this many turns, all of them indexed."""

import sys

from hermit.cli.boot import load_django

load_django()

from benchmarks import panel_data  # noqa: E402
from hermit import installation  # noqa: E402

installation.prepare()
panel_data.seed(int(sys.argv[1]))
