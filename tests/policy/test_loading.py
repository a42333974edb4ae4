import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Literal

import pydantic
import pytest
from rules import pinned

from codeguard import CompileError, Guard, Policy, PolicyError
from codeguard._core.limits import POLICY_BYTES
from codeguard._files.cases import case_data, load_cases, parse_case
from codeguard._files.text import load_yaml, numbered_jsonl, read_text
from codeguard._policy import as_policy, parse_tools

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
    assert load(tmp_path, "No cash.".ljust(POLICY_BYTES)).sentences
    with pytest.raises(PolicyError, match="larger than the limit"):
        load(tmp_path, "No cash.".ljust(POLICY_BYTES + 1))
    with pytest.raises(PolicyError, match="larger than the limit"):
        Policy("No cash.".ljust(POLICY_BYTES + 1))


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
        as_policy(tmp_path / "gone.md")


@pytest.mark.parametrize(
    "tools",
    [
        [{"type": "function", "function": {"name": "pay", "description": "Pay.", "parameters": SCHEMA}}],
        [{"type": "function", "name": "pay", "description": "Pay.", "parameters": SCHEMA, "strict": True}],
        [{"name": "pay", "description": "Pay.", "input_schema": SCHEMA}],
        [{"name": "pay", "description": "Pay.", "inputSchema": SCHEMA, "outputSchema": {}}],
        [{"title": "pay", "description": "Pay.", **SCHEMA}],
        {"name": "pay", "description": "Pay.", "parameters": SCHEMA},
        {"pay": {"description": "Pay.", "parameters": SCHEMA}},
        {"pay": {"description": "Pay.", **SCHEMA}},
    ],
)
def test_every_form_of_schema_gives_the_same_tool(tools):
    (tool,) = parse_tools(tools)
    assert (tool.name, tool.description) == ("pay", "Pay.")
    assert {key: tool.parameters[key] for key in SCHEMA} == SCHEMA


class Line(pydantic.BaseModel):
    price: float
    parts: list["Line"] = []


class Order(pydantic.BaseModel):
    """Place an order."""

    lines: list[Line]


def test_references_are_inlined_and_recursion_is_cut_off():
    (tool,) = parse_tools([Order])
    line = tool.parameters["properties"]["lines"]["items"]
    assert (tool.name, tool.description) == ("Order", "Place an order.")
    assert line["properties"]["price"]["type"] == "number"
    assert line["properties"]["parts"]["items"] == {"type": "object", "additionalProperties": True}
    assert Policy("No cash.", context_schema=Order).context_schema == tool.parameters


def test_a_typed_function_is_a_tool():
    async def pay(amount: float, json: Literal["a", "b"] = "a", *, order: Order | None = None):
        """Pay a bill.

        Args:
            amount: In US
                dollars.
        """

    (tool,) = parse_tools([pay])
    fields = tool.parameters["properties"]
    assert (tool.name, tool.description, tool.parameters["required"]) == ("pay", "Pay a bill.", ["amount"])
    assert fields["amount"]["description"] == "In US dollars."
    assert (fields["json"]["enum"], fields["json"]["default"]) == (["a", "b"], "a")
    assert "lines" in fields["order"]["anyOf"][0]["properties"]


def test_an_mcp_tool_object_is_a_tool():
    types = pytest.importorskip("mcp.types")
    assert parse_tools([types.Tool(name="pay", input_schema=SCHEMA)])[0].parameters == SCHEMA


DOUBLING = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(25)} | {"d25": {}}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"$ref": "other.json"}, "points outside"),
        ({"$ref": "#/$defs/gone"}, "points to nothing"),
        ({"$ref": "#/$defs/d0", "$defs": DOUBLING}, "Simplify it"),
        ({"type": "string"}, "must describe an object"),
        ({"properties": {"amount": "number"}}, "is not a schema"),
    ],
)
def test_an_unusable_schema_is_refused(parameters, message):
    with pytest.raises(PolicyError, match=message):
        parse_tools([{"name": "pay", "parameters": parameters}])


def test_older_and_extended_schemas_are_accepted():
    fields = {"a": {"required": True, "note": "x", "id": "a"}, "b": {"required": False, "x-unit": "kg"}}
    assert parse_tools([{"name": "pay", "properties": fields}])[0].parameters["required"] == ["a"]


def test_two_different_tools_cannot_share_a_name():
    with pytest.raises(PolicyError, match="two different tools"):
        parse_tools([{"name": "pay"}, {"name": "pay", "parameters": SCHEMA}])


def test_yaml_guesses_nothing():
    text = "[no, NO, on, 2026-01-31, 12:30, 007, +4712, '5', 5, -2.50, 1e3, true, null, .nan, {1: a}]"
    assert load_yaml(text, "f") == [
        *["no", "NO", "on", "2026-01-31", "12:30", "007", "+4712", "5"],
        *[5, -2.5, 1000.0, True, None, ".nan", {"1": "a"}],
    ]


def test_a_comma_that_cannot_be_in_a_number_parts_values():
    assert load_yaml("[[1,2], [1, 500], {a: 1,b: 500}]", "f") == [[1, 2], [1, 500], {"a": 1, "b": 500}]


def test_yaml_anchors_and_merges_work():
    assert load_yaml("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}", "f")["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\n---\nb: 2", "second YAML document"),
        ("a: !!python/name:len", "tags"),
        ("a: &a [*a]", "inside itself"),
        ("[" * 5000, "nested more than|nesting depth"),
        ("- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases expand"),
        ("a: [\u201cx, y\u201d]", "straight quotes"),
        ("a: 1\nb: {spent: 1,500}", "f:2: 1,500 may be one number or two"),
        ("{spent: $12,50, b: 1}", "one number or two"),
        ("[1,500.25]", "one number or two"),
    ],
    ids=range(9),
)
def test_yaml_that_cannot_be_read_safely_is_refused(text, message):
    with pytest.raises(PolicyError, match=message):
        load_yaml(text, "f")


CASE = {"action": {"tool": "pay", "args": {"to": "José"}}, "approved_by": ["ann"], "expect": "allow"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    ("name", "form"),
    [("c.jsonl", "\n{0}\n\n{0}"), ("c.json", "[{0},\n{0}]"), ("c.yaml", "cases:\n- {0}\n- {0}\n")],
)
def test_case_files_are_read_in_every_format_and_encoding(tmp_path, name, form, encoding):
    (tmp_path / name).write_text(form.format(json.dumps(CASE, ensure_ascii=False)), encoding, newline="\r\n")
    assert [case_data(case) for case in load_cases(tmp_path / name)] == [CASE, CASE]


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


def test_loading_a_policy_file_imports_nothing_heavy():
    code = "import sys, codeguard._policy as p; p.Policy.load(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code, FORMATS / "policy-v1.md"], text=True
    ).split()
    assert "yaml" in loaded
    assert not {"pydantic", "markdown_it", "jinja2", "litellm"} & set(loaded)
