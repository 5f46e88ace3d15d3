import os
import shutil

import pytest

COLLECT_SELDOM = "import gc; gc.set_threshold(50_000, 10, 10)"
"""For others' programs: by default, looking for garbage is up to a third of their time."""


def program(*names, path=None):
    """The first of these that is installed; otherwise the test is skipped."""
    for name in names:
        if found := shutil.which(name, path=path or os.environ["PATH"]):
            return found
    pytest.skip(f"{names[0]} is not installed")
