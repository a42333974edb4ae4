import json

from cli.samples import CODE, PLAN


def test_explain_shows_sentence_plan_and_code_and_what_is_waived(cli, script, edit):
    script(PLAN, CODE)
    edit("{#cap}", "{#cap}\n\nBe kind. {waive: tone}", "cap.md")
    shown = cli("explain", "cap.md").stdout
    for part in (
        "Never refund more than $500.",
        PLAN,
        'deny("too much")',
        "waived cap.md:6: Be kind. (tone)",
    ):
        assert part in shown
    assert json.loads(cli("explain", "cap.md", "--json").stdout)["rules"][0]["plan"] == PLAN
    assert "Did you mean 'cap'" in cli("explain", "cap.md", "--rule", "caps").stderr
