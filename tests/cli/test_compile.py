import json
from pathlib import Path

from cli.samples import CODE, COMPILED, EXAMPLES, PLAN, refund


def test_compile_writes_a_file_that_a_frozen_guard_runs(cli, script):
    script(PLAN, CODE)
    Path("cap.md").write_text(Path("cap.md").read_text().replace("\n---\n", f"\n{EXAMPLES}---\n"))
    result = cli("compile", "cap.md")
    assert result.exit_code == 0, result.output
    assert "Wrote cap.compiled.py: 1 rule" in result.stdout
    assert "model calls" in result.stdout
    assert result.stderr
    model = script()
    assert cli("check", "cap.md", refund(501), "--frozen").exit_code == 1
    assert cli("check", "cap.md", refund(500), "--frozen").exit_code == 0
    assert json.loads(cli("compile", "cap.md", "--json").stdout)["written"] is False
    assert model.prompts == []


def test_a_flagged_rule_fails_the_compile_until_the_owner_confirms_its_cases(cli, script):
    script(PLAN, CODE)
    flagged = cli("compile", "cap.md")
    assert flagged.exit_code == 1
    assert "FLAGGED cap.md:4 cap:" in flagged.stdout
    assert not Path("cap.compiled.py").exists()
    assert "to memory" in cli("review", "cap.md", "--confirm", input="y\n" * 30).stdout
    assert cli("compile", "cap.md").exit_code == 0


def test_compile_exits_2_when_the_model_is_unreachable(cli, script):
    script()
    assert cli("compile", "cap.md").exit_code == 2


def test_compile_check_fails_on_a_missing_or_stale_file_and_writes_nothing(cli, edit):
    assert cli("compile", "policy.md", "--check").exit_code == 1
    assert not COMPILED.exists()
    assert cli("compile", "policy.md").exit_code == cli("compile", "policy.md", "--check").exit_code == 0
    before = COMPILED.read_bytes()
    edit("Never refund", "Do not refund")
    stale = cli("compile", "policy.md", "--check")
    assert (stale.exit_code, COMPILED.read_bytes()) == (1, before)
    assert "stale" in stale.stdout


def test_a_change_of_line_ends_recompiles_nothing(cli):
    cli("compile", "policy.md")
    for path in (Path("policy.md"), COMPILED):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert cli("compile", "policy.md", "--check").exit_code == 0
    assert "up to date" in cli("compile", "policy.md").stdout


def test_an_edited_compiled_file_is_replaced_only_by_force_and_is_kept(cli, edit):
    cli("compile", "policy.md")
    good = COMPILED.read_text()
    for backup in ("policy.compiled.py.bak", "policy.compiled.py.bak1"):
        edit("> 500", "> 5000", COMPILED)
        edited = COMPILED.read_text()
        assert cli("compile", "policy.md", "--check").exit_code == 1
        assert (cli("compile", "policy.md").exit_code, COMPILED.read_text()) == (2, edited)
        assert cli("compile", "policy.md", "--force").exit_code == 0
        assert (COMPILED.read_text(), Path(backup).read_text()) == (good, edited)


def test_a_forced_compile_that_fails_puts_the_old_file_back(cli, edit):
    COMPILED.write_bytes(b"\0\xff")
    edit("> 500", "> 5000")
    assert cli("compile", "policy.md", "--force").exit_code == 1
    assert COMPILED.read_bytes() == b"\0\xff"
