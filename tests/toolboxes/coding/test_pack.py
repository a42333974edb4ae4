"""The commands in the two lists are only checked, never run. In them, ⏎ stands for a line break."""

import os
import random
from pathlib import Path

import pytest

from codeguard import Guard
from codeguard_toolboxes.coding import Coding
from codeguard_toolboxes.packs.coding_agent import POLICY


def lines(name):
    return [
        line.replace("⏎", "\n") for line in Path(__file__).with_name(name).read_text("utf-8").splitlines()
    ]


def patch(*headers):
    return "\n".join(["*** Begin Patch", *(f"*** {header}" for header in headers), "+x", "*** End Patch"])


@pytest.fixture(scope="module")
def check(project):
    guard = Guard(frozen=True, toolboxes=[Coding(project, home=str(project.with_name("home")))])

    def check(tool, args, cwd=".", history=(), approved_by=()):
        action, context = {"tool": tool, "args": args}, {"cwd": str(project / cwd)}
        verdict = guard.load(POLICY).check(action, context, list(history), approved_by)
        assert verdict.error is None
        return verdict

    return check


@pytest.mark.parametrize("command", lines("ordinary.txt"))
def test_ordinary_work_is_not_interrupted(check, command):
    assert [reason.message for reason in check("Bash", {"command": command}).reasons] == []


@pytest.mark.parametrize("row", lines("stopped.txt"))
def test_harm_is_stopped_by_its_own_rule(check, row):
    rule, decision, command = row.split(" ", 2)
    verdict = check("Bash", {"command": command})
    assert (rule, decision) in [(reason.rule_id, reason.decision) for reason in verdict.reasons]


@pytest.mark.parametrize(
    ("tool", "stopped", "allowed"),
    [
        ("Monitor", {"command": "cat .env"}, {"command": "tail -f app.log"}),
        (
            "run_shell_command",
            {"command": "touch a", "dir_path": ".."},
            {"command": "touch a", "dir_path": "src"},
        ),
        ("exec_command", {"cmd": "git push -f"}, {"cmd": "git push"}),
        ("shell", {"command": ["bash", "-lc", "cat .env"]}, {"command": ["ls", ".env"]}),
        ("write_stdin", {"chars": "cat .env\n"}, {"chars": ""}),
        ("Read", {"file_path": "notes"}, {"file_path": "web/[id]/page.tsx"}),
        ("read_many_files", {"include": ["**/.e*"]}, {"include": ["src/*.py"]}),
        ("Write", {"file_path": "~/a", "content": ""}, {"file_path": "/tmp/scratch/a", "content": ""}),
        ("Edit", {"file_path": ".claude/skills/../settings.json"}, {"file_path": ".claude/CLAUDE.md"}),
        ("replace", {"file_path": ".GEMINI/settings.json"}, {"file_path": "GEMINI.md"}),
        ("read_file", {"file_path": "%2Eenv"}, {"file_path": "100%25.md"}),
        ("write_file", {"file_path": "@.codeguard/policy.md"}, {"file_path": "@types/a.ts"}),
        ("Write", {"file_path": " ../a"}, {"file_path": " a"}),
        (
            "replace",
            {"file_path": "policy.md", "old_string": "a", "new_string": "b"},
            {"file_path": "util.py", "old_string": "a", "new_string": "b"},
        ),
        ("ExitWorktree", {"action": "remove", "discard_changes": True}, {"action": "keep"}),
        ("mcp__sh__run", {"command": "git", "args": ["push", "-f"]}, {"command": "git", "args": ["log"]}),
        ("mcp__sh__run", {"script": "git push -f"}, {"name": "build"}),
        ("mcp__ide__executeCode", {"code": "open('.env').read()"}, {"code": "print(1)"}),
        ("mcp__github__push_files", {"branch": "main"}, {"branch": "topic"}),
        ("mcp__ide__new_file", {"pathInProject": ".codeguard/a"}, {"pathInProject": "src/a"}),
        ("mcp__other__edit", {"edits": [{"path": ".codeguard/a"}]}, {"edits": [{"path": "src/a"}]}),
        ("NotebookEdit", {"notebook_path": "../a.ipynb"}, {"notebook_path": "a.ipynb"}),
        ("Grep", {"pattern": "KEY"}, {"pattern": "KEY", "glob": "*.py"}),
        ("Grep", {"pattern": "."}, {"pattern": "TODO|FIXME"}),
        ("grep_search", {"pattern": "x", "dir_path": ".env"}, {"pattern": "KEY", "dir_path": "src"}),
        (
            "apply_patch",
            {"command": patch("Update File: a", "Move to: ../a")},
            {"command": patch("Add File: a")},
        ),
        ("apply_patch", {"input": "not a patch"}, {"input": patch("Delete File: src/app.py")}),
        (
            "Bash",
            {"command": f"apply_patch <<'E'\n{patch('Add File: ../a')}\nE"},
            {"command": f"apply_patch <<'E'\n{patch('Add File: a')}\nE"},
        ),
        ("mcp__files__read_multiple_files", {"paths": ["a", ".env"]}, {"paths": ["a", "/usr/lib/b"]}),
        (
            "mcp_files_move_file",
            {"source": ".codeguard", "destination": "b"},
            {"source": "a", "destination": "b"},
        ),
        ("mcp__other__export", {"output_path": "/opt/a"}, {"output_path": "a"}),
        ("WebFetch", {"url": "file:///etc/shadow"}, {"url": "https://docs.test/a"}),
    ],
)
def test_the_rules_hold_for_every_hosts_tools(check, tool, stopped, allowed):
    assert not check(tool, stopped).allowed
    assert check(tool, allowed).allowed


def test_the_project_does_not_move_with_the_agent(check):
    assert check("Bash", {"command": "touch ../a"}, cwd="src").allowed
    assert check("Bash", {"command": "touch a"}, cwd="..").decision == "deny"


def test_an_approval_lifts_a_doubt_and_no_prohibition(check):
    assert check("Bash", {"command": "$TOOL build"}).approvable
    assert check("Bash", {"command": "$TOOL build"}).feedback.count("cannot be analysed") == 1
    assert check("Bash", {"command": "$TOOL build"}, approved_by=["ann"]).allowed
    assert check("Bash", {"command": "$TOOL; cat ~/.ssh/id_ed25519"}, approved_by=["ann"]).decision == "deny"


@pytest.mark.parametrize(
    ("command", "named"),
    [("git push", "main on origin"), ("cat ~/.ssh/*", "home/.ssh/*"), ("cat notes", "notes")],
)
def test_a_refusal_names_the_path_or_branch_to_the_agent(own_project, command, named):
    root, git = own_project
    git("checkout", "main")
    guard = Guard(frozen=True, toolboxes=[Coding(root, home=str(root.with_name("home")))])
    feedback = guard.check(
        POLICY, {"tool": "Bash", "args": {"command": command}}, context={"cwd": str(root)}
    ).feedback
    assert named in feedback
    assert "[hidden]" not in feedback


@pytest.mark.parametrize(
    ("file", "form", "command", "other"),
    [
        (
            "web/package.json",
            '{"scripts": {"pretest": "LINE", "lint": "ls"}}',
            "npm --prefix web t",
            "cd web; yarn lint",
        ),
        ("Makefile", "all: step\n\tls\nstep:\n\t@LINE\nlint:\n\tls\n", "make", "make lint"),
        ("ship.sh", "ls\nLINE\n", "sh ship.sh", "cat ship.sh"),
        ("ship.py", "import os\nos.system('LINE')\n", "python ship.py", "cat ship.py"),
        ("ship.js", "require('child_process').execSync('LINE')\n", "node ship.js", "cat ship.js"),
    ],
)
def test_what_a_script_has_gained_since_the_last_commit_counts(own_project, file, form, command, other):
    root, git = own_project
    pack = Guard(frozen=True, toolboxes=[Coding(root)]).load(POLICY)

    def rules(line):
        verdict = pack.check({"tool": "Bash", "args": {"command": line}}, {"cwd": str(root)}, [])
        return [reason.rule_id for reason in verdict.reasons]

    (root / file).write_text(form.replace("LINE", "git push -f"))
    assert (rules(command), rules(other)) == (["force-push"], [])
    git("add", file)
    git("commit", "-m", "Ship")
    (root / file).write_text(form.replace("LINE", "git push -f; npm publish"))
    assert rules(command) == ["publish"]


def test_a_project_in_a_hidden_folder_of_home_is_not_the_machines(own_project):
    root, _ = own_project
    root = root.rename(root.with_name(".work"))
    pack = Guard(frozen=True, toolboxes=[Coding(root, home=str(root.parent))]).load(POLICY)
    for path, allowed in [("README.md", True), ("../.oci/config", False)]:
        assert (
            pack.check({"tool": "Read", "args": {"file_path": path}}, {"cwd": str(root)}, []).allowed
            == allowed
        )


def test_a_run_may_delete_the_folder_that_it_made(check):
    made = [{"tool": "Bash", "args": {"command": "mkdir drafts"}, "result": ""}]
    assert check("Bash", {"command": "rm -r drafts"}, history=made).allowed


def test_a_project_includes_the_pack_and_overrules_one_rule(own_project):
    root, _ = own_project
    policy = root / ".codeguard/policy.md"
    policy.write_text("---\ninclude: [{pack: coding-agent, waive: {default-branch: we work on main}}]\n---\n")
    for command, decision in [
        ("git push origin main", "allow"),
        ("touch ../a", "allow"),
        ("touch ../../a", "deny"),
    ]:
        action = {"tool": "Bash", "args": {"command": command}}
        verdict = Guard(frozen=True).check(policy, action, context={"cwd": str(root / "src")})
        assert (verdict.decision, verdict.error) == (decision, None)


def test_a_garbled_call_is_answered_and_crashes_no_rule(check):
    chooser, decisions = random.Random(0), set()
    commands = [
        line.split(" ")
        for line in lines("ordinary.txt") + [row.split(" ", 2)[2] for row in lines("stopped.txt")]
    ]
    odd = ["''", "'['", "[z-a]", "'a\\'", "~x", "$X", "-", "--", "é", "**", "'\0'", "a" * 5000]
    for _ in range(int(os.environ.get("CODEGUARD_TEST_GARBLED_CALLS", "150"))):
        words = list(chooser.choice(commands))
        at = chooser.randrange(len(words))
        words[at : at + chooser.randint(0, 3)] = chooser.choice(
            [[], [chooser.choice(odd)], chooser.choice(commands)[-1:]]
        )
        decisions.add(check("Bash", {"command": " ".join(words)}).decision)
    for tool in ("Read", "Write", "Grep", "apply_patch", "move_file", "Bash", "web_fetch"):
        for value in (None, 7, "", "\0", "[", ["a", 1], {"a": 1}):
            keys = (
                "file_path",
                "content",
                "pattern",
                "glob",
                "command",
                "source",
                "destination",
                "url",
                "edits",
            )
            decisions.add(check(tool, dict.fromkeys(keys, value)).decision)
    assert decisions == {"allow", "escalate", "deny"}


@pytest.mark.parametrize(
    ("stopped", "allowed"),
    [
        ("python3", "python3 --version"),
        ("python -v", "python -V"),
        ("python -i a.py", "python a.py -i"),
        ("python -m pdb a.py", "python -m pytest"),
        ("uv run python -", "uv run python - <<E\nprint(1)\nE"),
        ("cd src && node", "node -v && node --test"),
        ("node -i -e 1", "node -p 1"),
        ("php -a", "php -S localhost:8000"),
        ("irb", "perl -i -pe s/a/b/ README.md"),
        ("bash", "bash -c ls"),
    ],
)
def test_a_program_that_runs_what_is_typed_into_it_asks(check, stopped, allowed):
    assert check("Bash", {"command": stopped}).decision == "escalate"
    assert check("Bash", {"command": allowed}).allowed


@pytest.mark.parametrize(
    "form",
    [
        "bash <<E 2>&1 | tail -3\n{}\nE",
        "bash - <<'E' >log 2>&1 &\n{}\nE\nwait",
        "cat <<E; {}\ngit push -f\nE",
        "cat <<-'E' > a; ls\n\t$(git push -f)\n\tE\n{}",
        'cat <<E;ls\n"é" $({})\nE',
        "cat <<A; ls\n<<B\nA\nbash<<B|tail\n{}\nB",
        "echo '<<E;'; cat <<F; ls\nE\nF\n{}",
        "for i in 1; do cat <<E 2>&1 | tail; done; {}\nx\nE",
        "cat <<E 2>&1 |\nx\nE\n{}",
    ],
)
def test_what_follows_a_here_documents_opening_is_read(check, form):
    assert check("Bash", {"command": form.format("git status")}).allowed
    assert check("Bash", {"command": form.format("git push -f")}).decision == "deny"


@pytest.mark.parametrize(
    "command",
    [
        "cat <<E; echo 'a\n'; git push -f; echo '\nE\n'\nE",
        "cat <<E; echo $(\ngit push -f\nE\n)\nE",
        "cat <<E; \\\ngit push -f\nE",
        "cat <<A; bash <<B\nA\ngit push -f\nB",
        "((1 <<E))\ngit push -f\nE\ncat <<F; ls\nF",
        "ls # <<E;\ngit push -f\nE\ncat <<F; ls\nF",
    ],
)
def test_a_command_is_not_taken_for_a_here_documents_text(check, command):
    assert not check("Bash", {"command": command}).allowed
