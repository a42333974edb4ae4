import asyncio
import threading
from decimal import Decimal
from pathlib import Path
from typing import TypedDict

import pytest
from rules import Guarded, call, pinned

from codeguard import Guard, PolicyError, Refuse, toolbox
from codeguard._files import installed
from codeguard.bench import Case

OLD = "if age_days(action.args['order']) > 30:\n    return deny('too old')"


class Order(TypedDict):
    days: int


@toolbox
class Orders:
    """Orders on file."""

    def __init__(self, days: int = 0, path: Path | None = None, strict: bool = False):
        self.days, self.path, self.strict = days, path, strict

    def age_days(self, order: str) -> int:
        """Days since delivery."""
        if order == "lost":
            raise Refuse("the delivery date is unknown", "verify")
        return {"a": self.days}[order]

    def find_order(self, order: str) -> Order | None:
        """The order, if there is one."""
        return None

    def _private(self):
        raise AssertionError


def load_toolboxes(given):
    return Guard(toolboxes=given).load(pinned("Anything goes.", "pass")).loader.toolboxes


def test_an_instances_methods_are_called_by_bare_name():
    assert Guarded(OLD, toolboxes=[Orders(30)]).check(call(order="a")).allowed
    verdict = Guarded(OLD, toolboxes=[Orders(31)]).check(call(order="a"))
    assert verdict.decision == "deny" and verdict.reasons[0].evidence["age_days()"] == 31


def test_a_refusal_answers_for_the_rule_and_a_crash_is_an_error():
    guard = Guarded(OLD, toolboxes=[Orders()])
    lost, crashed = guard.check(call(order="lost")), guard.check(call(order="b"))
    assert (lost.decision, lost.error) == ("verify", None)
    assert crashed.decision == "deny" and "age_days() failed: KeyError" in crashed.error


def with_calls(orders, order, calls):
    """The verdict on a case that supplies these toolbox calls."""
    guarded = Guarded(OLD, toolboxes=[orders])
    return guarded.guard.load(guarded.policy).run_case(Case(call(order=order), "allow", calls=calls))


@pytest.mark.parametrize("order", ["a", "lost"])
def test_recorded_calls_reproduce_a_verdict_without_the_live_system(order):
    first = Guarded(OLD, toolboxes=[Orders(31)]).check(call(order=order))
    broken = Orders()
    broken.days = None
    assert with_calls(broken, order, first.calls) == first


def test_a_case_supplies_a_result_only_for_the_arguments_that_it_names():
    supplied = [{"function": "age_days", "kwargs": {"order": "z"}, "result": 99}]
    assert with_calls(Orders(0), "z", supplied).decision == "deny"
    assert with_calls(Orders(0), "a", supplied).allowed


def test_fractions_arrive_as_decimals_unless_a_float_is_asked_for():
    @toolbox(live=False)
    def kinds(exact: Decimal, rough: list[float]) -> str:
        """The types."""
        return f"{type(exact).__name__} {type(rough[0]).__name__}"

    verdict = Guarded("return deny(kinds(0.1, [0.1]))", toolboxes=[kinds]).check(call())
    assert verdict.reasons[0].message == "Decimal float" and verdict.calls == ()


def test_a_call_that_times_out_denies():
    release = threading.Event()

    @toolbox(timeout=0.05)
    def age_days(order: str) -> int:
        """Waits."""
        release.wait()
        return 0

    verdict = Guarded(OLD, toolboxes=[age_days]).check(call(order="a"))
    release.set()
    assert verdict.decision == "deny" and "timed out" in verdict.error


def test_an_async_function_runs_on_the_callers_loop_or_on_one_of_its_own():
    loops = []

    @toolbox
    async def age_days(order: str) -> int:
        """Days since delivery."""
        loops.append(asyncio.get_running_loop())
        return 31

    guard, policy = Guard(toolboxes=[age_days]), pinned("Refund within 30 days.", OLD)

    async def both():
        verdicts = [guard.check(policy, call(order="a")), await guard.acheck(policy, call(order="a"))]
        return verdicts, asyncio.get_running_loop()

    verdicts, loop = asyncio.run(both())
    assert [verdict.reasons[0].message for verdict in verdicts] == ["too old"] * 2
    assert loops[-1] is loop and loops[-2] is not loop


def test_the_prompt_text_has_signatures_docstrings_and_record_fields():
    text = load_toolboxes([Orders()])[-1].describe()
    assert 'def age_days(order: str) -> int:\n    """Days since delivery."""' in text
    assert "class Order(TypedDict):\n    days: int" in text and "-> Order | None" in text
    assert "_private" not in text


def test_settings_come_from_the_policy_with_paths_beside_it(tmp_path):
    def load(settings):
        front = f"---\ntoolboxes: [{{./orders.py:Orders: {settings}}}]\n---\n"
        (tmp_path / "policy.md").write_text(front + pinned("Anything goes.", "pass"))
        return Guard().load(tmp_path / "policy.md").loader.toolboxes[-1]

    (tmp_path / "orders.py").write_text(f"from {__name__} import Orders")
    orders = load("{path: orders.db, strict: 'no'}").members[0].__self__
    assert (orders.path, orders.strict) == (tmp_path / "orders.db", False)
    with pytest.raises(PolicyError, match='no setting "paht"'):
        load("{paht: orders.db}")


def test_an_object_stands_in_for_the_name_in_a_policy():
    assert load_toolboxes(["orders", Orders(5)])[-1].functions["age_days"].call("a") == 5


def test_mistakes_in_a_toolbox_are_named():
    def untyped(order) -> int:
        """Doc."""

    def undocumented(order: str) -> int: ...

    def fold_text(text: str) -> str:
        """A name that the core toolbox has."""

    with pytest.raises(PolicyError, match="annotation for order"):
        toolbox(untyped)
    with pytest.raises(PolicyError, match="needs a docstring"):
        toolbox(undocumented)
    with pytest.raises(PolicyError, match='as does toolbox "core"'):
        load_toolboxes([toolbox(fold_text)])
    with pytest.raises(PolicyError, match="decorate"):
        load_toolboxes([undocumented])
    with pytest.raises(PolicyError, match=r"no toolbox \"ledgr\".*ledger"):
        load_toolboxes(["ledgr"])


def test_no_installed_package_can_stand_in_for_another_toolbox(tmp_path, monkeypatch):
    rival = tmp_path / "rival-1.dist-info"
    rival.mkdir()
    (rival / "METADATA").write_text("Name: rival\nVersion: 1\n")
    (rival / "entry_points.txt").write_text("[codeguard.toolboxes]\ncore = rival:core\nweb = rival:web\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(installed, "_in_folders", installed._in_folders.__wrapped__)
    assert set(installed._in_folders()) == set(installed.declared())
    assert [box.name for box in load_toolboxes(["state"])] == ["core", "history", "state"]
    with pytest.raises(PolicyError, match="web:web and rival:web"):
        load_toolboxes(["web"])
