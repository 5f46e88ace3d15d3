from pathlib import Path

from tests.conversation.platforms import PLATFORMS
from tests.conversation.platforms.base import Can

PAGE = Path(__file__).parents[2] / "docs/channels/README.md"


def test_the_docs_say_what_the_suite_runs():
    section = PAGE.read_text().partition("## What each carries")[2].partition("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("| ")]
    assert [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines] == [
        ["Channel", *(can.value for can in Can), "Of the sender"],
        *(
            [each.title, *("✓" * (can in each.can) for can in Can), ", ".join(each.facts)]
            for each in PLATFORMS
        ),
    ]
