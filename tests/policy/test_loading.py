import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from rules import pinned

from codeguard import CompileError, Guard, Policy, PolicyError

FORMATS = Path(__file__).parents[1] / "formats"
SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}
FILE = """\
---
tools:
  - name: ship
    parameters:
      type: object
      properties:
        country: {type: string, enum: [NO, SE]}
        insured: {type: boolean, default: no}
examples:
  - action: {tool: ship, args: {country: NO, insured: no}}
    expect: "deny"
---
# Café rules

- Never ship "fragile" goods over €500.
- Don't ship uninsured.
"""


def load(tmp_path, content):
    path = tmp_path / "policy.md"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Policy.load(path)


@pytest.mark.parametrize(
    "content",
    [
        FILE.encode("utf-8-sig"),
        FILE.replace("\n", "\r\n"),
        FILE.replace("\n", "\r"),
        FILE.replace("\n", "  \n"),
        "\n\n" + FILE.replace("\n", "\n\n"),
        re.sub(r'"(\w+)"', "\u201c\\1\u201d", FILE).replace("'", "\u2019"),
        FILE.replace("over ", "over\xa0").replace("    expect: ", "\xa0\xa0\xa0\xa0expect:\xa0"),
        FILE.replace("- Never", "•\tNever").replace("- Don", "•\tDon"),
        FILE.replace("é", "e\u0301"),
        FILE.replace("goods over", "goods\n  over"),
    ],
    ids=range(10),
)
def test_a_policy_means_the_same_however_it_was_saved(tmp_path, content):
    assert load(tmp_path, content).hashes == load(tmp_path, FILE).hashes


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [("500", "600", "policy"), ("SE]", "DK]", "schemas"), ('"deny"', "allow", "examples")],
)
def test_a_change_of_meaning_changes_its_hash_alone(tmp_path, old, new, changed):
    before, after = load(tmp_path, FILE).hashes, load(tmp_path, FILE.replace(old, new)).hashes
    assert [key for key in before if before[key] != after[key]] == [changed]


def test_no_is_norway_for_a_string_and_false_for_a_boolean(tmp_path):
    policy = load(tmp_path, FILE)
    assert policy.examples[0].action["args"] == {"country": "NO", "insured": False}
    assert policy.tools[0].parameters["properties"]["insured"]["default"] is False
    assert policy.examples[0].where.endswith("policy.md:10")
    assert policy.sentences[1].line == 15


@pytest.mark.parametrize(
    "content",
    [
        "Rule one.\nНе возвращать больше".encode("cp1251"),  # noqa: RUF001
        "Rule one.\n返金は禁止です。".encode("shift-jis"),
        "Café one.\n".encode() + "Café two.".encode("cp1252"),
        "Rule one.\nNever ship to Łódź.".encode("cp1250"),
    ],
)
def test_another_encoding_is_refused_with_its_line(tmp_path, content):
    with pytest.raises(PolicyError, match=r"policy\.md:2: .*save it as UTF-8"):
        load(tmp_path, content)


@pytest.mark.parametrize(
    "content", [b"PK\x03\x04\0", "No cash.".encode("utf-16"), "No cash.".encode("utf-16-le")]
)
def test_a_binary_or_utf_16_file_is_refused(tmp_path, content):
    with pytest.raises(PolicyError, match="save it as UTF-8"):
        load(tmp_path, content)


def test_a_policy_may_reach_the_size_limit_but_not_pass_it(tmp_path):
    assert load(tmp_path, "No cash.".ljust(2_000_000)).sentences
    with pytest.raises(PolicyError, match="larger than the limit"):
        load(tmp_path, "No cash.".ljust(2_000_001))
    with pytest.raises(PolicyError, match="larger than the limit"):
        Policy("No cash.".ljust(2_000_001))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("examples:", "exampels:", ":9: front matter has no key 'exampels'. Did you mean 'examples'?"),
        ("expect:", "expected:", ":10: a case has no key 'expected'. Did you mean 'expect'?"),
        ('"deny"', "denied", ":10: `expect` is allow, confirm, clarify, verify, escalate or deny"),
        ("parameters:", "paramaters:", ":3: a tool has no key 'paramaters'. Did you mean 'parameters'?"),
        ("properties:", "propertes:", "Did you mean 'properties'?"),
        ("enum:", "enums:", "at country: 'enums' is not a JSON Schema keyword"),
        ("type: boolean", "type: bool", "at insured: 'bool' is not a JSON Schema type"),
        ("type: object", "required: [contry]", "Did you mean 'country'?"),
        ("    parameters:", "    required: [country]\n    parameters:", "Move it inside"),
        ("examples:", "tools:", ":9: the key 'tools' appears twice"),
        ("    expect", "\texpect", ":11: not valid YAML"),
        ("---\n#", "#", ":1: the front matter never ends"),
        ("---\ntools", "# Title\n---\ntools", ":3: `tools:` belongs in the front matter"),
        ("examples:", "other_tools: alow\nexamples:", ":9: `other_tools` is deny or allow"),
        ("examples:", "shadow: maybe\nexamples:", ":9: `shadow` is true or false"),
        ("examples:", "format: 2\nexamples:", "Upgrade codeguard"),
        ("examples:", "context_schema: gone.json\nexamples:", ":9: there is no file"),
        ("examples:", "context_schema: {role: string}\nexamples:", "'role' is not a JSON Schema keyword"),
    ],
)
def test_a_slip_in_front_matter_is_named_with_its_place(tmp_path, old, new, message):
    with pytest.raises(PolicyError, match=re.escape(message)):
        load(tmp_path, FILE.replace(old, new))


def test_problems_of_a_policy_its_code_and_its_compile_have_the_same_three_parts(tmp_path):
    with pytest.raises(PolicyError) as slip:
        load(tmp_path, FILE.replace("enum:", "enums:"))
    found = slip.value.diagnostic
    assert (found.place, found.cure) == (f"{tmp_path / 'policy.md'}:3", "Did you mean 'enum'?")
    assert found == str(slip.value) == f"{found.place}: {found.cause} {found.cure}"
    for text, cure in [
        ("# Encrypt backups\n\n" + pinned("No cash.", "return deny('no')"), "Make the heading"),
        (pinned("No cash.", "raise deny('no')"), "Return deny(...) instead"),
    ]:
        with pytest.raises(CompileError) as refused:
            Guard().compile(Policy(text, tools=[{"name": "pay"}]))
        (failure,) = refused.value.failures
        assert failure.place == "policy:1" and failure.cure.startswith(cure) and cure not in failure.cause


def test_front_matter_may_name_files_beside_the_policy(tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps({"tools": [{"name": "pay", "inputSchema": SCHEMA}]}))
    (tmp_path / "context.yaml").write_text("properties: {role: {type: string}}")
    (tmp_path / "cases.yaml").write_text("- {action: {tool: pay, args: {amount: 1}}, expect: allow}")
    policy = load(
        tmp_path,
        "---\ntools: [tools.json, {name: ping}]\ncontext_schema: context.yaml\n"
        "examples: cases.yaml\n---\nNo cash.",
    )
    assert [tool.name for tool in policy.tools] == ["pay", "ping"]
    assert list(policy.context_schema["properties"]) == ["role"]
    assert policy.examples[0].where.endswith("cases.yaml:1")
    assert [file.name for file in policy.files] == ["policy.md", "tools.json", "context.yaml", "cases.yaml"]


def test_a_policy_cannot_be_changed_through_itself_or_its_inputs():
    schema = json.loads(json.dumps(SCHEMA))
    policy = Policy("No cash.", tools=[{"name": "pay", "parameters": schema}])
    schema["required"].clear()
    assert policy.tools[0].parameters == SCHEMA
    with pytest.raises(AttributeError):
        policy.text = "Anything goes."


def test_with_tools_keeps_all_but_the_tools(tmp_path):
    policy = load(tmp_path, FILE)
    other = policy.with_tools([{"name": "pay", "parameters": SCHEMA}])
    assert (other.path, other.sentences, other.tools[0].name) == (policy.path, policy.sentences, "pay")
    assert policy.tools[0].name == "ship"
    assert other.hashes["schemas"] != policy.hashes["schemas"]


def test_a_missing_file_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        Policy.load(tmp_path / "gone.md")


def test_loading_a_policy_file_imports_nothing_heavy():
    code = "import sys, codeguard; codeguard.Policy.load(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code, FORMATS / "policy-v1.md"], text=True
    ).split()
    assert "yaml" in loaded
    assert not {"pydantic", "markdown_it", "jinja2", "litellm"} & set(loaded)
