import json
import re

from click.testing import CliRunner
from compiler.helpers import Roles, code

import codeguard_benchmarks.airline as airline


def outline(prompt):
    sentences = {int(n): text for n, text in re.findall(r"^\[(\d+)\] (.*)", prompt, re.MULTILINE)}
    payment = [n for n, text in sentences.items() if "at most three gift cards" in text]
    first, *others = [n for n in sentences if n not in payment]
    return {
        "rules": [{"sentences": payment, "tools": ["book_reservation"]}],
        "not_enforceable": [{"sentences": [first], "reason": "a {test}"}],
        "background": others,
    }


def test_the_report_tells_a_right_payment_rule_from_a_wrong_one(shared_data, monkeypatch):
    def report(most):
        count = 'sum(p["payment_id"].startswith("certificate") for p in action.args["payment_methods"])'
        model = Roles(outline=outline, audit={"neither": list(range(99))}, code=code(f"{count} > {most}"))
        monkeypatch.setattr(airline, "resolve_model", lambda name: model)
        result = CliRunner().invoke(airline.command, ["--data", str(shared_data / "tau-airline"), "--json"])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    right = report(1)
    assert (right["calls"], right["errors"], right["statuses"]["waived"]) == (1164, 0, 1)
    assert sum(right["statuses"].values()) == right["sentences"]
    assert right["payment"] == {"breaking": 6, "cited": 6, "both": 6}
    assert report(0)["payment"]["cited"] > 6


def test_missing_files_are_named(tmp_path):
    result = CliRunner().invoke(airline.command, ["--data", str(tmp_path)])
    assert "lacks policy.md, tools.json" in str(result.exception)


def test_the_context_follows_a_change_of_cabin(shared_data):
    later = [
        (call.context["reservation"]["cabin"], step.args["cabin"])
        for call in airline.read_calls(shared_data / "tau-airline")
        for step in call.history[-1:]
        if step.tool == "update_reservation_flights"
        and step.status == "ok"
        and step.args["reservation_id"] == call.action["args"].get("reservation_id")
    ]
    assert later
    assert all(seen == asked for seen, asked in later)
