import re
from pathlib import Path

import pytest
from rules import pinned

from codeguard import Guard, Policy, PolicyError
from codeguard._files import installed

CAP = pinned("Never pay over 500. {#cap}", "if action.args['n'] > 500:\n    return deny('over')", "pay")
CASH = pinned("Never use cash. {#cash}", "return deny('cash')", "cash")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A folder with a policy to include, and a pack installed."""
    monkeypatch.chdir(tmp_path)
    write("base.md", f"# Money\n\n{CAP}\n{CASH}")
    write("site/shop_pack/__init__.py", "")
    write("site/shop_pack/policy.md", f"---\ntoolboxes: [{{paths: {{protected: [a]}}}}]\n---\n{CAP}\n{CASH}")
    write("site/shop_pack-1.dist-info/entry_points.txt", "[codeguard.packs]\nshop = shop_pack\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(installed, "_in_folders", installed._in_folders.__wrapped__)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def policy(include, body="", more=""):
    return Policy.load(write("policy.md", f"---\ninclude: [{include}]\n{more}---\n{body}"))


def decisions(rules):
    calls = [("pay", 500), ("pay", 501), ("cash", 1)]
    verdicts = [Guard(frozen=True).check(rules, {"tool": tool, "args": {"n": n}}) for tool, n in calls]
    return [verdict.error or verdict.decision for verdict in verdicts]


@pytest.fixture
def plain_pack():
    write("site/shop_pack/policy.md", f"{CAP}\n{CASH}")


@pytest.mark.parametrize("entry", ["base.md", "pack:shop", "{pack: shop}", "base.md, ./base.md"])
def test_included_rules_hold_and_need_no_model(entry, plain_pack):
    assert decisions(policy(entry)) == ["allow", "deny", "deny"]


def test_a_rule_is_waived_or_replaced_by_its_id(plain_pack):
    assert decisions(policy("{pack: shop, waive: {cash: we take it}}")) == ["allow", "deny", "allow"]
    assert decisions(policy("{pack: shop, replace: [cap]}", CAP.replace("500", "100"))) == ["deny"] * 3
    assert decisions(policy("{pack: shop, replace: [cap]}", CAP.replace("500", "900")))[1] == "allow"


def test_a_pack_takes_settings_and_may_name_tools_that_the_agent_lacks():
    given = policy("{pack: shop, settings: {paths: {protected: [b]}}}", more="tools: [{name: pay}]\n")
    assert given.toolboxes[-1] == {"paths": {"protected": ["b"]}}
    assert Policy("", include=["pack:shop"]).toolboxes == ({"paths": {"protected": ["a"]}},)


def test_a_pack_holds_for_the_declared_tools_alone(plain_pack):
    assert decisions(policy("pack:shop", more="tools: {pay: {properties: {n: {}}}}\n"))[:2] == [
        "allow",
        "deny",
    ]


def test_an_included_file_brings_its_tools_its_files_and_its_places():
    write("lib/tools.yaml", "[{name: pay, properties: {n: {}}}, {name: cash}]")
    write("lib/base.md", f"---\ntools: tools.yaml\nshadow: true\n---\n# Money\n\n{CAP}")
    joined = policy("lib/base.md", CASH)
    assert [file.name for file in joined.files] == ["policy.md", "base.md", "tools.yaml"]
    assert [(joined.place(s), s.under, s.shadow) for s in joined.sentences] == [
        ("policy.md:4", (), False),
        (f"{Path('lib/base.md')}:5", (), True),
        (f"{Path('lib/base.md')}:7", (1,), True),
    ]
    assert decisions(joined) == ["allow", "allow", "deny"]
    assert "declares no tool" in Guard(frozen=True).check(joined, {"tool": "other", "args": {}}).error


def test_a_fault_in_included_code_names_the_included_file():
    write("base.md", "\n" + pinned("No cash.", "import os\nreturn deny('no')"))
    assert "base.md:2" in decisions(policy("base.md"))[0]


def test_advice_is_read_as_it_is():
    text = f"---\ntools: gone.json\n---\nUse {{shadow}} here. Be kind. {{waive: x}}\n\n{CAP}\n```sh\nmake"
    write("AGENTS.md", text)
    own, *advice = policy("{path: AGENTS.md, advice: true}", "No cash.").sentences
    assert not own.advice and all(s.advice and not (s.pin or s.id or s.waiver or s.shadow) for s in advice)
    said = " ".join(s.text for s in advice)
    assert all(part in said for part in ["gone.json", "{shadow}", "{waive: x}", "def check", "make"])


@pytest.mark.parametrize(
    ("entry", "other", "message"),
    [
        ("gone.md", "", "policy.md:2: there is no file"),
        ("pack:shpo", "", "there is no pack 'shpo'"),
        ("lib/a.md", "---\ninclude: ../policy.md\n---\n", "each other: policy.md -> a.md -> policy.md"),
        ("lib/a.md", "One.\nTwo. {wave: x}", "a.md:2: {wave: x} is not a mark"),
        ("lib/a.md", "---\ntoolboxes: [{paths: {protected: [x]}}]\n---\nOne.", "may mean another path"),
        ("pack:shop, lib/a.md", "---\ntoolboxes: [{paths: {protected: [/x]}}]\n---\nOne.", "also sets"),
        ("base.md, pack:shop", "", "the id 'cap' on its line 4 is taken"),
        ("{pack: shop, waive: {capp: x}}", "", "Did you mean 'cap'?"),
        ("{pack: shop, waive: {cap: ''}}", "", "needs its reason"),
        ("{pack: shop, replace: [cap]}", "", "nothing replaces 'cap'"),
        ("{pack: shop, settings: {protected: [b]}}", "", "`settings` is like"),
        ("{path: base.md, advise: true}", "", "Did you mean 'advice'?"),
        ("base.md, {path: base.md, waive: {cap: x}}", "", "already included"),
        ("lib/a.md, base.md", "---\nshadow: true\ninclude: ../base.md\n---\n", "already included"),
    ],
)
def test_a_slip_in_an_include_is_named_with_its_place(entry, other, message):
    write("lib/a.md", other)
    with pytest.raises(PolicyError, match=re.escape(message)):
        policy(entry)
