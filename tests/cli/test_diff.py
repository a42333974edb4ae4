import json
from pathlib import Path


def changes(cli, old="policy.md", new="new.md"):
    result = cli("diff", old, new, "--json")
    found = json.loads(result.stdout)["changes"]
    assert result.exit_code == bool(found)
    return [(c["action"], c["old"]["decision"], c["new"]["decision"]) for c in found]


def test_diff_shows_both_ends_of_a_moved_limit_and_nothing_else(cli, edit):
    edit("> 500:", ">= 450:", target="new.md")
    edit("amount: 500}", "amount: 449}", "new.md")
    found = changes(cli)
    assert {450, 500} <= {action["args"]["amount"] for action, _, _ in found}
    assert all(450 <= action["args"]["amount"] <= 500 and new == "deny" for action, _, new in found)
    assert 'escalate -> deny: refund(order_id="a1", amount=450)' in cli("diff", "policy.md", "new.md").stdout


def test_diff_finds_nothing_in_a_rewording(cli, edit):
    edit("> 500:", "- 500 > 0:", target="new.md")
    assert changes(cli) == []
    assert "Proved: the new policy decides as the old one did" in cli("diff", "policy.md", "new.md").stdout


def test_diff_sees_new_tools_and_the_opening_of_others(cli, edit):
    edit("tools:\n", "tools:\n  - name: wipe\n", target="new.md")
    assert changes(cli) == [({"tool": "wipe", "args": {}}, "deny", "allow")]
    edit("tools:\n", "other_tools: allow\ntools:\n", target="new.md")
    assert [change[1:] for change in changes(cli)] == [("deny", "allow")]


def test_diff_finds_a_change_that_another_rule_hides_on_ordinary_values(cli):
    rule = "{0}.\n```python check\ndef check(action, context, history):\n"
    rule += "    if {1}:\n        return deny('no')\n```\n"
    fields = "{code: {type: string}, kg: {type: number}}, required: [code, kg]"
    for name, limit in (("a.md", 30), ("b.md", 40)):
        Path(name).write_text(
            f"---\ntools: [{{name: ship, properties: {fields}}}]\n---\n"
            + rule.format("Only X9", "action.args['code'] != 'X9'")
            + rule.format("Light", f"action.args['kg'] > {limit}")
        )
    assert ({"tool": "ship", "args": {"code": "X9", "kg": 40}}, "deny", "allow") in changes(
        cli, "a.md", "b.md"
    )
