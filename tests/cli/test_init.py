import json
from pathlib import Path

import pytest
from messages import exchange

from codeguard import Policy

KEY = "ghp_" + "aB3dE5fG7hI9jK1lM3nO5pQ7rS9tU1vW3xY5"


def conversation(*calls):
    messages = [{"role": "user", "content": "Hello"}]
    for number, (name, args, result) in enumerate(calls):
        messages += exchange(name, args, json.dumps(result), str(number))
    return json.dumps({"messages": messages})


@pytest.fixture(autouse=True)
def recorded(cli):
    lines = [conversation(("get_loan", {"id": f"L{n}"}, {"status": "open", "fee": 1.5})) for n in range(20)]
    lines.append(
        conversation(
            ("get_loan", {"ident": 3}, {"error": "no such loan"}),
            ("get_loan", {"id": "L77"}, {"status": "lost", "note": KEY}),
            ("get_and_renew", {"id": "L77"}, {"done": True}),
            ("close_loan", {"id": "L77", "waive": True}, {"done": True}),
            ("close_loan", {"id": "L78"}, {"done": True}),
        )
    )
    Path("runs.jsonl").write_text("\n".join(lines))


def test_a_draft_has_tools_and_varied_fixtures_and_grants_no_lookup(cli):
    result = cli("init", "new.md", "--from", "runs.jsonl")
    policy = Policy.load("new.md")
    assert policy.lookups == () and "only read: get_and_renew, get_loan" in result.stdout
    tools = {tool.name: tool.parameters for tool in policy.tools}
    assert list(tools["get_loan"]["properties"]) == tools["close_loan"]["required"] == ["id"]
    assert sorted(f["result"]["status"] for f in policy.fixtures if f["function"] == "get_loan") == [
        "lost",
        "open",
    ]
    assert [f["result"] for f in policy.fixtures if f["function"] == "close_loan"] == [{"done": True}]
    assert KEY not in Path("new.fixtures.jsonl").read_text()
    Path("new.md").write_text(Path("new.md").read_text().replace("# - get_loan", "- get_loan"))
    assert Policy.load("new.md").lookups == ("get_loan",)


def test_a_lookup_is_suggested_under_a_services_prefix_too(cli):
    names = ("GetLoan", "crm__get_loan", "forget_loan", "loans_list")
    Path("runs.jsonl").write_text(conversation(*((name, {"id": "1"}, "open") for name in names)))
    assert (
        "read: GetLoan, crm__get_loan, loans_list\n" in cli("init", "new.md", "--from", "runs.jsonl").stdout
    )


def test_a_draft_keeps_one_sample_of_a_missing_record_and_no_other_failure(cli):
    failures = ("Error: try later", "Error: loan not found", "Error: no such loan")
    Path("runs.jsonl").write_text(conversation(*(("get_loan", {"id": text}, text) for text in failures)))
    cli("init", "new.md", "--from", "runs.jsonl")
    assert ["not found" in fixture["result"] for fixture in Policy.load("new.md").fixtures] == [True]


def test_the_rules_are_included_as_they_are(cli):
    Path("rules.md").write_text("Close only open loans.")
    assert (
        cli("init", "guard", "--from", "runs.jsonl", "--rules", "rules.md", "--lookup", "get_loan").exit_code
        == 0
    )
    policy = Policy.load("guard/policy.md")
    assert ([s.text for s in policy.sentences], policy.lookups) == (["Close only open loans."], ("get_loan",))


@pytest.mark.parametrize(
    ("file", "text", "options", "cause"),
    [
        ("runs.jsonl", "", (), "holds no tool call"),
        ("runs.jsonl", "{", (), "runs.jsonl:1"),
        ("new.fixtures.jsonl", "mine", (), "already exists"),
        ("other", "", ("--lookup", "get_lone"), "get_loan"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, file, text, options, cause):
    Path(file).write_text(text)
    result = cli("init", "new.md", "--from", "runs.jsonl", *options)
    assert result.exit_code == 2 and cause in result.stderr
    assert (
        Path(file).read_text() == text and not Path("new.md").exists() and not Path("new.tools.json").exists()
    )


def test_init_never_replaces_a_file(cli):
    Path("policy.md").write_text("Mine.")
    result = cli("init")
    assert (result.exit_code, Path("policy.md").read_text()) == (2, "Mine.")
    assert cli("init", "rules").exit_code == 0
    assert cli("test", "rules/policy.md", "--strict").stdout == "4 passed, 0 failed, 0 errors\n"


def test_the_starter_compiles_with_nothing_that_reads_like_a_fault(cli):
    cli("init")
    said = cli("compile", "policy.md").output
    assert "Refund policy (no rule)" in said and "not enforced" not in said
