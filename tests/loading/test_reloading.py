"""A verdict follows the files that a policy rests on, and never the cache."""

import json
import os
import shutil
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from rules import call, fields, pinned

from codeguard import CompileError, Guard, Policy, PolicyError, toolbox

OVER = pinned("Stay within the limit.", "if action.args['amount'] > limit():\n    return deny('over')")


@toolbox
class Limits:
    """Limits on file."""

    def __init__(
        self,
        path: Path | None = None,
        cap: Decimal = Decimal(0),
        since: date | None = None,
        policy_folder=None,
    ):
        self.cap, self.since = cap if path is None else Decimal(path.read_text()), since
        Limits.last, self.folder = self, policy_folder

    def limit(self) -> Decimal:
        """The highest amount."""
        return self.cap


@pytest.fixture
def installed(monkeypatch):
    target = f"{__name__}:Limits"
    monkeypatch.setattr("codeguard._runtime.toolboxes.targets_of", lambda name: [target])


def test_an_edit_to_the_tools_that_a_policy_names_applies_at_the_next_check(tmp_path):
    policy, guard = tmp_path / "p.md", Guard(toolboxes=[Limits(cap=10_000)])
    policy.write_text(f"---\ntools: tools.json\n---\n{OVER}")
    for maximum, allowed in [(1000, True), (500, False), (2000, True)]:
        schema = fields(amount={"type": "number", "maximum": maximum})
        (tmp_path / "tools.json").write_text(json.dumps({"t": schema}))
        assert guard.check(policy, call(amount=900)).allowed is allowed
    assert guard.load(policy) is guard.load(policy)
    (tmp_path / "tools.json").unlink()
    with pytest.raises(PolicyError, match=r"tools\.json"):
        guard.check(policy, call(amount=900))


def test_so_does_an_edit_to_a_file_in_a_toolboxs_settings(tmp_path, installed):
    policy, guard = tmp_path / "p.md", Guard()
    policy.write_text(f"---\ntoolboxes: [{{limits: {{path: cap.txt}}}}]\n---\n{OVER}")
    for cap, allowed in [("900", True), ("899", False)]:
        (tmp_path / "cap.txt").write_text(cap)
        assert guard.check(policy, call(amount=900)).allowed is allowed


def test_settings_arrive_as_they_are_annotated(tmp_path, installed):
    def load(settings):
        (tmp_path / "p.md").write_text(f"---\ntoolboxes: [{{limits: {settings}}}]\n---\n{OVER}")
        Guard().load(tmp_path / "p.md")
        return Limits.last

    box = load("{cap: 0.1, since: 2025-03-01}")
    assert (box.cap, box.since, box.folder) == (Decimal("0.1"), date(2025, 3, 1), tmp_path)
    for wrong in ("cap: lots", "cap: .nan", "since: 01/03/2025", "policy_folder: /"):
        with pytest.raises(PolicyError):
            load(f"{{{wrong}}}")


def test_pinned_rules_decide_alike_in_every_guard_once_a_live_system_has_outgrown_an_example():
    policy, limits = Policy(OVER, examples=[{"action": call(amount=900), "expect": "allow"}]), Limits(cap=900)
    Guard(toolboxes=[limits]).compile(policy)
    limits.cap = 100
    for _ in ("warm", "cold"):
        verdicts = [Guard(toolboxes=[limits]).check(policy, call(amount=n)) for n in (100, 101)]
        assert [verdict.error or verdict.decision for verdict in verdicts] == ["allow", "deny"]
        with pytest.raises(CompileError, match="expects allow"):
            Guard(toolboxes=[limits]).compile(policy)
        shutil.rmtree(os.environ["CODEGUARD_CACHE_DIR"], ignore_errors=True)


def test_a_frozen_guard_does_not_run_what_happens_to_be_in_the_cache(writer):
    policy = Policy(
        "Never refund more than $500.", tools=[{"name": "t", "parameters": fields(amount="number")}]
    )
    assert Guard(writer).check(policy, call(amount=1)).allowed
    assert "frozen" in Guard(writer, frozen=True).check(policy, call(amount=1)).error
