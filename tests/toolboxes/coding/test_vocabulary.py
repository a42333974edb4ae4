import pytest

from codeguard import History, Refuse, Step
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
    assert coding.text_changes(action, {}, "*.py") == [{"path": "src/app.py", "added": "new", "removed": ""}]
    assert coding.text_changes(action, {}, "*.md") == []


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
