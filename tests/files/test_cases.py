import json
from pathlib import Path

import pytest

from codeguard import Policy, PolicyError
from codeguard.bench import Case, numbered_jsonl, parse_case, read_text

pytestmark = pytest.mark.usefixtures("in_tmp_path")

FORMATS = Path(__file__).parents[1] / "formats"

CASE = {"action": {"tool": "pay", "args": {"to": "José"}}, "approved_by": ["ann"], "expect": "allow"}


def load_cases(path):
    Path("p.md").write_text(f"---\nexamples: {json.dumps(str(path))}\n---\nNever pay twice.")
    return Policy.load("p.md").examples


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    ("name", "form"),
    [("c.jsonl", "\n{0}\n\n{0}"), ("c.json", "[{0},\n{0}]"), ("c.yaml", "cases:\n- {0}\n- {0}\n")],
)
def test_case_files_are_read_in_every_format_and_encoding(tmp_path, name, form, encoding):
    (tmp_path / name).write_text(form.format(json.dumps(CASE, ensure_ascii=False)), encoding, newline="\r\n")
    assert load_cases(tmp_path / name) == (Case(CASE["action"], "allow", approved_by=("ann",)),) * 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 1, "a": 2}', "duplicate JSON key"),
        ('{"a": NaN}', "NaN"),
        ("{\u201ca\u201d: 1}", "straight double"),
        ("[1,]", "Remove the comma|trailing comma"),
        ("// note", "no comments"),
        ("```json", "code fence"),
    ],
)
def test_a_bad_json_line_is_named(tmp_path, line, message):
    (tmp_path / "c.jsonl").write_text(f"1\n\n{line}\n", "utf-8")
    with pytest.raises(PolicyError, match=rf"c\.jsonl:3: .*({message})"):
        list(numbered_jsonl(tmp_path / "c.jsonl"))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"action": "x"}, "lacks `expect`"),
        ({"expect": "deny"}, "lacks `action`"),
        ({"moment": "finish", "expect": "verify"}, "allow or deny"),
        ({"moment": "after", "expect": "deny"}, "go together"),
        ({**CASE, "history": "none"}, "must be a list"),
        ({**CASE, "context": []}, "must be a mapping"),
    ],
)
def test_an_incomplete_case_is_refused(case, message):
    with pytest.raises(PolicyError, match=f"here: .*{message}"):
        parse_case(case, "here")


def test_an_empty_case_file_is_an_error(tmp_path):
    (tmp_path / "c.yaml").write_text("# nothing yet\n")
    with pytest.raises(PolicyError, match="no case"):
        load_cases(tmp_path / "c.yaml")


def test_format_1_policies_and_case_files_still_load():
    policy = Policy.load(FORMATS / "policy-v1.md")
    assert [sentence.id for sentence in policy.sentences if sentence.pin] == ["cap", "approval"]
    assert [case.expect for case in load_cases(FORMATS / "cases-v1.yaml")] == ["allow", "escalate", "allow"]
    assert "format: 1" in read_text(policy.path)
