"""An agent's language and notices, over REST and in an import file."""

import pytest
import yaml

AGENT = "/api/agents/bot"
FILE = """\
agents:
  - agentId: bot
    backend: echo
    language: de
    notices:
      stopped: 404
      greeting: |
        Guten Tag!

        {commands}
      pairing:
        all: "Code: {code}"
        no: "Kode: {code}"
"""


async def change(hermit, **fields):
    return await hermit.call("PATCH", AGENT, fields)


async def test_a_change_touches_only_the_notices_that_it_names(hermit):
    made = await hermit.add_agent()
    assert (made["language"], made["notices"]) == ("en", {})
    notices = {"apology": " Oops.\r\nAgain? ", "stopped": {"pt-BR": "Parei.", "fr": None}}
    await change(hermit, language="zh_CN", notices=notices | {"invited": {"all": "Come in."}})
    row = (await change(hermit, name="Bot", notices={"invited": None, "denied": "No."})).body
    assert row["language"] == "zh"
    assert row["notices"] == {
        "apology": "Oops.\nAgain?",
        "denied": "No.",
        "stopped": {"pt": "Parei."},
    }
    assert (await change(hermit, notices=None)).body["notices"] == {}


MISTAKES = [
    ({"apologie": "x"}, "apologie", "Did you mean apology?"),
    ({"apology": "Oops {name}"}, "apology", "{name} is no placeholder of this notice"),
    ({"apology": 7}, "apology", "must be text"),
    ({"apology": {"de": ["x"]}}, "apology.de", "must be text"),
    ({"apology": " \0 "}, "apology", "must not be blank"),
    ({"apology": "x" * 1001}, "apology", "at most 1,000 characters"),
    ({"apology": {"german": "x"}}, "apology.german", "a language's code"),
    ({"apology": {"pt-BR": "x", "pt-PT": "y"}}, "apology.pt-PT", "another text for pt"),
    ({"command_new": "One\ntwo"}, "command_new", "one line"),
    ({"pairing": "Go away."}, "pairing", "must contain {code}"),
    ({"pairing": {"de": "Ihr {Code}"}}, "pairing.de", "It takes {code}."),
    ({"pairing": "{code.__class__}"}, "pairing", "must contain {code}"),
    ({"pairing": "[Ask](https://example.com/{code})"}, "pairing", "where the reader can see it"),
    ({"tool": "A tool"}, "tool", "must contain {tool}"),
    ({"approval_prompt": "Reply **tak** or **no**."}, "approval_prompt", "“tak” for neither"),
    ({"approval_prompt": "Shall I?"}, "approval_prompt", "the word that approves"),
]


async def test_a_mistake_is_named_and_changes_nothing(hermit):
    before = await hermit.add_agent()
    for notices, field, words in MISTAKES:
        answer = await change(hermit, language="de", notices={"invited": "Fine."} | notices)
        assert answer.status == 400, notices
        error = answer.body["error"]
        assert error["field"] == f"notices.{field}"
        assert words in error["message"]
    error = (await change(hermit, language="nl")).body["error"]
    assert error["field"] == "language" and "Choose from ar, de, en" in error["message"]
    answer = await change(hermit, notices={"greeting": {"de": "x" * 100_001}})
    assert "Together they may have at most 100,000" in answer.body["error"]["message"]
    assert await hermit.ok("GET", AGENT) == before


async def test_the_catalogue_is_listed(hermit):
    pairing = {row["key"]: row for row in await hermit.ok("GET", "/api/notices")}["pairing"]
    assert (pairing["required"], pairing["maxLength"]) == (["code"], 1000)
    assert len(set(pairing["defaults"].values())) == 9


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_a_file_sets_them_whole_and_an_export_keeps_them(hermit, line_end):
    await hermit.add_agent(notices={"apology": "Oops."})
    await hermit.ok("POST", "/api/import", {"file": FILE.replace("\n", line_end)})
    notices = {
        "greeting": "Guten Tag!\n\n{commands}",
        "pairing": {"all": "Code: {code}", "no": "Kode: {code}"},
        "stopped": "404",
    }
    assert (await hermit.ok("GET", AGENT))["notices"] == notices
    exported = await hermit.ok("GET", "/api/export")
    [entry] = yaml.safe_load(exported)["agents"]
    assert (entry["language"], entry["notices"]) == ("de", notices)
    [again] = await hermit.ok("POST", "/api/import", {"file": exported})
    assert again["action"] == "keep"
    await hermit.ok("POST", "/api/import", {"file": FILE.partition("    language")[0]})
    row = await hermit.ok("GET", AGENT)
    assert (row["language"], row["notices"]) == ("en", {})


async def test_a_mistake_in_a_file_has_its_line(hermit):
    answer = await hermit.call("POST", "/api/import", {"file": FILE.replace("Kode: {code}", "Nei")})
    assert "bot.notices.pairing.no: Line 13: It must contain {code}" in str(answer.body)
