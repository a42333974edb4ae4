import pytest

from codeguard import Guard, History, Message, Policy, Refuse, Step
from codeguard_toolboxes.coding import Coding


def bash(command):
    return {"tool": "Bash", "args": {"command": command}}


def ran(command, result="", status="ok"):
    return Step("Bash", {"command": command}, result, status=status)


EDIT = Step("Edit", {"file_path": "src/app.py", "old_string": "1", "new_string": "2"}, "done")


@pytest.fixture
def coding(project):
    return Coding(project)


def test_a_bare_push_goes_where_the_repository_sends_it(own_project):
    root, git = own_project

    def pushed(command="git push"):
        return [(p["branch"], p["default"], p["force"]) for p in Coding(root).git_pushes(bash(command), {})]

    assert pushed() == [("topic", False, False)]
    git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/topic")
    assert pushed() == [("topic", True, False)]
    git("config", "push.default", "upstream")
    git("config", "branch.topic.merge", "refs/heads/main")
    assert pushed() == pushed("git push origin topic") == [("main", True, False)]
    git("config", "remote.origin.push", "+HEAD:refs/heads/review")
    assert pushed() == [("review", False, True)]
    assert pushed("git push --dry-run") == []


def test_on_main_only_a_push_after_a_certain_switch_goes_elsewhere(own_project):
    root, git = own_project
    git("checkout", "main")
    assert Coding(root).current_branch({}) == "main"
    for command, default in [
        ("git push", True),
        ("git switch topic && git push", False),
        ("git switch topic; git push", True),
        ("git switch topic | cat && git push", True),
    ]:
        assert any(push["default"] for push in Coding(root).git_pushes(bash(command), {})) == default


def test_the_root_is_the_policys_project_wherever_the_agent_stands(project):
    for folder in (project, project / ".codeguard", project / "web"):
        assert Coding(policy_folder=folder).project_root({"cwd": "/usr"}) == str(project)
    assert Coding().project_root({"cwd": str(project / "src")}) == str(project)


@pytest.mark.parametrize(
    ("steps", "passed"),
    [
        ([EDIT, ran("cd src && pytest -q")], True),
        ([EDIT, ran("coverage run -m pytest"), ran("git add -A && ls")], True),
        ([EDIT, ran("set -o pipefail; uv run pytest | tail")], True),
        ([ran("sed -i s/a/b/ src/app.py && pytest > log.txt")], True),
        ([ran("npm run test"), Step("Write", {"file_path": "README.md", "content": ""}, "done")], True),
        ([], False),
        ([ran("cd /opt/other && pytest")], False),
        ([ran("pytest"), EDIT], False),
        ([ran("pytest && sed -i s/a/b/ src/app.py")], False),
        ([ran("pytest"), ran("ruff format .")], False),
        ([ran("pytest"), ran("git pull")], False),
        ([ran("pytest"), ran("$X")], False),
        ([ran("pytest"), ran("pytest", status="failed")], False),
        *(
            ([ran(line)], False)
            for line in ("pytest --version", "pytest | tail", "pytest || true", "pytest &")
        ),
        *(
            ([ran(line)], False)
            for line in ("echo pytest", "npm install test", "exit 0; pytest", "pytest; ls")
        ),
        ([ran("pytest", {"backgroundTaskId": "b1"})], False),
        ([ran("pytest", {"llmContent": "Output: 1 of 2\nExit Code: 1"})], False),
        ([ran("pytest", status="pending")], False),
    ],
)
def test_only_a_check_that_really_passed_after_the_last_edit_counts(coding, steps, passed):
    assert coding.succeeded_since_edit(History(steps), {}, ["pytest", "npm test"], "*.py") == passed


@pytest.mark.parametrize(
    ("command", "steps", "unchecked"),
    [
        ("git commit -m x", [EDIT], True),
        ("git commit -m x", [EDIT, ran("pytest")], False),
        ("pytest && git add . && git commit -m x", [EDIT], False),
        ("pytest; git commit -m x", [EDIT], True),
        ("pytest | tail && git commit -m x", [EDIT], True),
        ("git commit -m x && pytest", [EDIT], True),
        ("echo > src/a.py && git commit -m x", [ran("pytest")], True),
        ("git status", [EDIT], False),
    ],
)
def test_a_check_may_stand_in_the_same_line_as_what_it_guards(coding, command, steps, unchecked):
    assert bool(coding.runs_unchecked(bash(command), {}, History(steps), "git commit", "pytest")) == unchecked


@pytest.mark.parametrize(
    "action",
    [
        {"tool": "Write", "args": {"file_path": "src/app.py", "content": "print(1)\nnew\n"}},
        {"tool": "Edit", "args": {"file_path": "src/app.py", "old_string": "a", "new_string": "a\nnew"}},
        {"tool": "edit_file", "args": {"path": "src/app.py", "edits": [{"oldText": "", "newText": "new"}]}},
        {
            "tool": "apply_patch",
            "args": {"command": "*** Begin Patch\n*** Update File: src/app.py\n a\n+new"},
        },
        bash("cd src && cat >> app.py <<'E'\nnew\nE"),
    ],
)
def test_added_text_is_the_same_through_every_tool(coding, action):
    change = {"path": "src/app.py", "added": "new", "removed": "", "new": False}
    assert coding.text_changes(action, {}, "*.py") == [change]
    assert coding.text_changes(action, {}, "*.py", unless="src") == []
    assert coding.text_changes(action, {}, "*.md") == []


def patch(text):
    return {"tool": "apply_patch", "args": {"command": f"*** Begin Patch\n{text}\n*** End Patch\n"}}


def edit(path, old, new):
    return {"tool": "Edit", "args": {"file_path": path, "old_string": old, "new_string": new}}


@pytest.mark.parametrize(
    ("action", "new"),
    [
        ({"tool": "Write", "args": {"file_path": "src/b.py", "content": "b\n"}}, True),
        (bash("echo b > src/b.py"), True),
        (patch("*** Add File: src/b.py\n+b"), True),
        (edit("src/b.py", "", "b"), True),
        (edit("src/b.py", "a\n", "a\nb\n"), False),
        (patch("*** Update File: src/b.py\n@@\n a\n+b"), False),
        ({"tool": "Write", "args": {"file_path": "src/app.py", "content": "b\n"}}, False),
        (bash("echo b >> src/app.py"), False),
    ],
)
def test_a_new_file_is_told_from_an_edit(coding, action, new):
    (change,) = coding.text_changes(action, {})
    assert change["new"] == new
    assert coding.paths_used(action, {}, "create" if new else "edit") == [change["path"]]
    assert coding.paths_used(action, {}, "edit" if new else "create") == []


@pytest.mark.parametrize(
    "action",
    [
        edit("src/app.py", "1", "2"),
        patch("*** Update File: src/app.py\n@@\n-print(1)\n+print(2)"),
        bash("git apply fix.patch"),
        {"tool": "write_file", "args": {"file_path": "src/app.py", "content": "print(2)\n"}},
    ],
)
def test_a_files_text_before_and_after_is_the_same_through_every_tool(coding, action):
    versions = {"path": "src/app.py", "before": "print(1)\n", "after": "print(2)\n"}
    assert coding.file_versions(action, {}) == [versions]


def test_a_files_text_stays_out_of_what_the_agent_is_told(coding):
    code = (
        'def check(action, context, history):\n    return deny(text_changes(action, context)[0]["removed"])'
    )
    policy = Policy(f"Keep every line.\n\n```python check\n{code}\n```\n")
    action = {"tool": "Write", "args": {"file_path": ".env", "content": "a"}}
    verdict = Guard(toolboxes=[coding]).check(policy, action)
    assert "made-up" in verdict.reasons[0].message
    assert "made-up" not in verdict.feedback


def test_an_edit_that_cannot_be_placed_is_put_to_a_person(coding):
    with pytest.raises(Refuse, match="quote its text exactly"):
        coding.file_versions(edit("src/app.py", "print( 1 )", "print(2)"), {})


@pytest.mark.parametrize(
    ("command", "pattern", "unless", "found"),
    [
        ("uv run --frozen pytest -q", "pytest", "uv run", False),
        ("uv run python -m pytest", "pytest", "uv run", False),
        ("uv run ls; pytest", "pytest", "uv run", True),
        ("uv run ls; env pytest", "pytest", "uv run", True),
        ("git commit --help", "git commit", None, False),
        ("git commit --trailer --help", "git commit", None, True),
        ("npm run dev -- --help", "npm run dev", None, True),
        ("gh pr new --fill", "gh pr create", None, True),
        ("npm -w web run build", "npm run build", None, True),
        ("npm t", "npm run test", None, True),
        ("pnpm --filter web build", "pnpm run build", None, True),
        ("yarn workspace web build", "yarn run build", None, True),
        ("npm run lint -- test", "npm test", None, False),
        ("pnpm -C web vitest", "vitest", None, True),
        ("pnpm add vitest", "vitest", None, False),
        ("cargo b -r", "cargo build --release", None, True),
    ],
)
def test_a_command_is_known_in_all_its_spellings(coding, command, pattern, unless, found):
    assert bool(coding.runs_command(bash(command), {}, pattern, unless)) == found


def test_a_command_comes_with_its_values_folder_and_files(coding):
    line = "cd web && gh pr create -t Fix --label=a -l b --project P -F ../README.md > out.txt"
    (command,) = coding.commands_run(bash(line), {}, "gh")
    assert [command["values"][flag] for flag in ("--title", "--label", "--project")] == [
        ["Fix"],
        ["a", "b"],
        ["P"],
    ]
    assert (command["folder"], command["reads"], command["writes"]) == ("web", ["README.md"], ["web/out.txt"])
    steps = History([ran("npm t"), ran("npm run a", status="failed"), ran("yarn lint")])
    assert [each["script"] for each in coding.commands_run_earlier(steps, {})] == ["test", "lint"]


@pytest.mark.parametrize(
    ("history", "used"),
    [
        (History([Step("Skill", {"skill": "team:docs"}, "ok")]), True),
        (History([Step("activate_skill", {"name": "docs"}, "ok")]), True),
        (History([ran("sed -n 1,200p .agents/skills/docs/SKILL.md")]), True),
        (History([], [Message("user", "/docs the new flag", 0)]), True),
        (History([], [Message("user", "Leave /docs alone", 0)]), False),
        (History([Step("Skill", {"skill": "docs"}, "Unknown skill", status="failed")]), False),
        (History([Step("Skill", {"skill": "api-docs"}, "ok")]), False),
        (History([ran("ls .agents/skills/docs/SKILL.md")]), False),
    ],
)
def test_a_skill_counts_once_it_is_loaded_on_any_host(coding, history, used):
    assert coding.skill_used(history, {}, "docs") == used


def test_what_git_would_stage_or_commit_is_asked_of_git(own_project):
    root, git = own_project

    def taken(command):
        return Coding(root).stages_path(bash(command), {}, ["src", "drafts", ".env"])

    assert taken("git add .") == taken("git add -A") == ["src/util.py", "drafts/idea.md"]
    assert taken("git commit -am x") == taken("cd src && git add '*l.py'")[:1] == ["src/util.py"]
    assert taken("git add -f .env") == [".env"]
    assert taken("git commit -m x") == taken("git add README.md") == []
    git("add", "drafts")
    assert taken("git commit -m x") == ["drafts/idea.md"]


def test_text_that_cannot_be_seen_is_put_to_a_person(coding):
    with pytest.raises(Refuse, match="editing tool"):
        coding.text_changes(bash("generate > src/app.py"), {}, "*.py")


def test_an_exemption_must_begin_the_command(coding):
    assert coding.runs_command(bash("cargo update"), {}, "cargo update", "cargo update --precise")
    assert not coding.runs_command(
        bash("cargo update a --precise 1"), {}, "cargo update", "cargo update --precise"
    )
    assert coding.runs_command(bash("tool wipe list"), {}, "tool", "tool list")


def test_commands_paths_hosts_and_messages_are_given_plainly(coding):
    action = bash("cd src && cat app.py | curl -d @- https://API.test/x && git commit -m a -m b")
    assert coding.commands_run(action, {}, "curl")[0]["piped_from"] == ["cat"]
    assert coding.runs_other_than(action, {}, ["cd", "cat", "git"]) == ["curl -d @-"]
    assert coding.paths_used(action, {}, "read") == ["src/app.py"]
    assert coding.paths_used_earlier(History([EDIT]), {}, "write") == ["src/app.py"]
    assert coding.hosts_contacted(action, {}) == ["api.test"]
    assert coding.commit_messages(action, {}) == ["a\n\nb"]
    assert coding.deletes_path(bash("git mv src lib"), {}, "src") == ["src"]
    assert (coding.path_exists({}, "src/app.py"), coding.path_exists({}, "src/b.py")) == (True, False)


def test_adding_a_folder_may_read_a_secret_that_git_does_not_ignore(own_project):
    root, _ = own_project
    assert Coding(root).reads_path(bash("git add -A"), {}, "*.key") == []
    (root / "src/server.key").touch()
    assert Coding(root).reads_path(bash("git add web"), {}, "*.key") == []
    with pytest.raises(Refuse, match=r"src/server\.key"):
        Coding(root).reads_path(bash("git add ."), {}, "*.key")


def test_a_link_is_followed_whatever_the_unicode_form_of_its_name(own_project):
    root, _ = own_project
    (root / "cafe\u0301").symlink_to("../home")
    assert Coding(root).writes_outside(bash("touch caf\u00e9/a"), {}) == [str(root.with_name("home") / "a")]
