"""A short version of `python -m benchmarks.chaos`, with every kind of fault."""

from dataclasses import asdict

import pytest

from benchmarks.chaos.audit import Findings
from benchmarks.chaos.run import Plan, run


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("embedded", "kinds"), [(False, 7), (True, 3)])
async def test_nothing_is_lost(tmp_path, postgres, redis, embedded, kinds):
    plan = Plan(embedded=embedded, messages=400, conversations=40, rate=25, round_seconds=18)
    report = await run(plan, tmp_path)
    assert report.findings.passed, report
    assert len(report.faults) == kinds and report.messages_joined


@pytest.mark.parametrize(
    ("shown", "idempotent", "finding", "messages"),
    [
        (["c1m1p0", "c1m2p0"], False, "lost", ["c1m2"]),
        (["c1m1p0", "c1m2p0 c1m2p1", "c2m3p0"], False, "in_wrong_chat", ["c2m3"]),
        (["c1m2p0 c1m2p1", "c1m1p0"], False, "out_of_order", ["c1m2", "c1m1"]),
        (["c1m1p0", "c1m2p0 c1m2p1", "c1m1p0"], True, "duplicated_despite_key", ["c1m1"]),
        (["c1m1p0", "c1m2p0 c1m2p1", "c1m1p0"], False, "duplicated_and_marked", ["c1m1"]),
        (["c1m1p0", "c1m2p0", "c1m2p0 c1m2p1"], False, "duplicated_unmarked", ["c1m2"]),
    ],
)
def test_the_audit_finds_each_kind_of_fault(shown, idempotent, finding, messages):
    turns = {"c1m1": ("answered", "outcome unknown"), "c1m2": ("answered", "sent")}
    findings = Findings()
    findings.examine(["c1m1p0", "c1m2p0", "c1m2p1"], shown, idempotent, turns)
    assert {name: found for name, found in asdict(findings).items() if found} == {finding: messages}
    assert findings.passed == (finding == "duplicated_and_marked")


@pytest.mark.parametrize(
    ("requests", "findings"),
    [
        ([("c1m1", "c1m2"), ("c1m1", "c1m2")], {}),
        ([("c1m1",)], {"never_asked": ["c1m2"]}),
        ([("c1m1",), ("c1m1", "c1m2")], {"asked_twice": ["c1m1"]}),
        ([("c1m1",), ("c1m2",), ("c1m2",)], {"asked_twice": ["c1m2"]}),
        ([("c1m2", "c1m1")], {"asked_out_of_order": ["c1m2", "c1m1"]}),
    ],
)
def test_the_audit_finds_each_fault_in_what_the_agent_was_asked(requests, findings):
    turns, audit = {"c1m1": ("answered", '"interrupted"'), "c1m2": ("answered", "")}, Findings()
    audit.examine_requests(["c1m1p0", "c1m2p0"], requests, turns)
    assert {name: found for name, found in asdict(audit).items() if found} == findings
    assert audit.passed == (not findings)
