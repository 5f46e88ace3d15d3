import re
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def extract(page, folder):
    """Write each of the page's code blocks that has a title to a file of that name."""
    text = (DOCS / page).read_text("utf-8")
    for name, code in re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```$', text, re.M | re.S):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(code, "utf-8")
    return folder


@contextmanager
def importable(folder):
    """Its modules, and those of its tests, can be imported until the block ends."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.syspath_prepend(folder / "tests")
        yield folder
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(folder)):
            del sys.modules[name]
