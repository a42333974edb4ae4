"""What a coding agent's call does, on any host and through any of its tools."""

import os
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from codeguard import History, Refuse, toolbox

from ..shell import analysis as shell
from . import _harms, _progress
from ._activity import Activity, settled
from ._changes import Change, Versions, changes_in, is_created, versions_in
from ._commands import CommandRun, commands, staged, taken_apart
from ._git import branch_in
from ._losses import losses, untracked_losses
from ._places import Places, escapes, expansion, matched
from ._project import Project, find_project
from ._pushes import Push, pushes_in
from ._samples import sample_calls

__all__ = ["Coding"]

Action = Mapping[str, Any]
Context = Mapping[str, Any]
_HERE = Path(__file__).parent
_LOOPBACK = re.compile(r"127(\.\d+){3}|0\.0\.0\.0|::1")
_ACCESSES = {
    "read": ("read",),
    "write": ("write", "delete"),
    "create": ("write",),
    "edit": ("write",),
    "delete": ("delete",),
}


def _several(items: str | list[str] | None) -> list[str]:
    items = [items] if isinstance(items, str) else [] if items is None else items
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) and item for item in items):
        raise ValueError(f"expected a pattern or a list of patterns, none of them empty, not {items!r}")
    return list(items)


def _places(project: Project, *groups: str | list[str] | None) -> list[Places]:
    return [Places(project, _several(group)) for group in groups]


def _certain(found: list[Any], doubts: list[str]) -> list[Any]:
    """For a list that a rule goes on to filter, where any doubt may hide the entry that it looks for."""
    settled([], doubts)
    return found


def _surest(found: list[tuple[str, bool]], doubts: list[str], question: str) -> list[str]:
    """The paths that are certainly used. A guess asks, and does not refuse."""
    paths = list(dict.fromkeys(path for path, sure in found if sure))
    if found and not paths:
        raise Refuse(question.format(found[0][0]), "escalate")
    return settled(paths, doubts)


@toolbox(
    name="coding",
    description=(
        "Coding agents (Claude Code, Codex, Gemini CLI, MCP file tools): the commands that a call runs, the "
        "files that it reads, creates, edits, deletes or commits, a file's text before and after, the hosts "
        "that it contacts, git pushes, commits and branches, the commands, files and skills used earlier, "
        "and whether tests have passed since the last edit. One rule covers every tool."
    ),
    examples=_HERE / "seeds",
    samples=sample_calls,
    private=("text_changes", "file_versions"),
)
class Coding:
    """`root` is the project's folder, if that is not where the policy lies. `home` is what `~` means."""

    def __init__(
        self, root: Path | None = None, home: str | None = None, *, policy_folder: Path | None = None
    ) -> None:
        self._root = os.path.realpath(root) if root else None
        folder = os.path.realpath(policy_folder) if policy_folder else None
        # A bundled policy says nothing of where the project is.
        self._folder = None if folder and Path(folder).is_relative_to(_HERE.parent.resolve()) else folder
        self._home = os.path.realpath(home or os.path.expanduser("~"))

    def _project(self, context: Context) -> Project:
        return find_project(self._root, self._folder, self._home, context)

    def _activity(self, action: Action, context: Context) -> Activity:
        return Activity(self._project(context), action)

    def runs_command(
        self,
        action: Action,
        context: Context,
        patterns: str | list[str],
        unless: str | list[str] | None = None,
    ) -> list[str]:
        """The commands in a call that fit a pattern; [] if none does, or if the tool runs no commands.

        Like every function here, it takes the whole `action` and `context` and knows every host's tools, so
        write the rule for all tools, and never test action.tool, read action.args or split a command. What
        cannot be analysed is put to a person for you. For "unless the user asks", end with confirm().

        A pattern is a program, then subcommands, operands and flags that must all be present, in any order
        or spelling: "sudo", "npm run dev", "git add -A|--all", "git add .", "git commit --no-verify",
        "cargo build|run --release", "pip|pip3 install", "gh pr create". `|` separates choices and `*` is a
        wildcard. It sees through chains, pipes, $(...), loops, env, xargs, npx, uv run, python -m and
        bash -c, knows aliases ("npm test" is also `npm t` and `npm run test`) and leaves out `--help`.
        It does not look inside a package.json script or a make target, so name those too.
        `unless` exempts commands that begin so, and what they wrap: patterns "git stash", unless
        "git stash list|show"; patterns "pytest", unless "uv run".
        """
        calls, doubts = commands(self._activity(action, context), _several(patterns), _several(unless))
        return settled([_harms.shown(call) for call in calls], doubts)

    def runs_other_than(self, action: Action, context: Context, allowed: str | list[str]) -> list[str]:
        """The commands in a call that no entry allows. Use it to ALLOW ONLY some: ["ls", "git status"].

        An entry is a program and the words that must follow it. Builtins (cd) and wrappers need entries too.
        """
        return shell.unlisted_in(self._activity(action, context).line, _several(allowed))

    def commands_run(
        self, action: Action, context: Context, patterns: str | list[str] = "*"
    ) -> list[CommandRun]:
        """The commands that fit a pattern, taken apart, for what runs_command alone cannot say.

        Use their fields, and never go through "args" to find a flag's value, a file or a folder.
        """
        activity = self._activity(action, context)
        calls, doubts = commands(activity, _several(patterns), [])
        return _certain([taken_apart(activity, call) for call in calls], doubts)

    def commands_run_earlier(
        self, history: History, context: Context, patterns: str | list[str] = "*"
    ) -> list[CommandRun]:
        """The commands of this run's successful calls that fit a pattern, oldest first, as for commands_run.

        For "run X before Y" use runs_unchecked, which also minds later edits and hidden exit statuses.
        """
        return [
            taken_apart(activity, call)
            for activity in _progress.done(self._project(context), history)
            for call in commands(activity, _several(patterns), [])[0]
        ]

    def skill_used(self, history: History, context: Context, name: str) -> bool:
        """Whether the agent has loaded this skill in this run, on any host. `name` is as "code-review"."""
        return _progress.skill_used(self._project(context), history, name)

    def reads_path(
        self,
        action: Action,
        context: Context,
        patterns: str | list[str],
        unless: str | list[str] | None = None,
    ) -> list[str]:
        """The files whose contents a call reads that fit a pattern and none of `unless`.

        Patterns are as in .gitignore and cover all below a folder: ".env", "*.pem", "secrets", "docs/*.md"
        match at any depth, "./config" is at the project's root, "~/.ssh" and "/etc" are those places.
        Links, globs and searches of whole folders are followed. Listing a name is not reading.
        """
        return self._matching(self._activity(action, context), "read", patterns, unless)

    def writes_path(
        self,
        action: Action,
        context: Context,
        patterns: str | list[str],
        unless: str | list[str] | None = None,
    ) -> list[str]:
        """The files that a call creates, edits, moves or deletes that fit a pattern, as for reads_path.

        "Never edit generated code" is ["src/generated", "*.pb.go"]. "Edit only docs" is "*", unless "./docs".
        What a build tool or package manager writes by itself is not included.
        """
        return self._matching(self._activity(action, context), "write", patterns, unless)

    def deletes_path(
        self,
        action: Action,
        context: Context,
        patterns: str | list[str],
        unless: str | list[str] | None = None,
    ) -> list[str]:
        """The files that a call deletes or moves away that fit a pattern, as for reads_path."""
        return self._matching(self._activity(action, context), "delete", patterns, unless)

    def stages_path(
        self,
        action: Action,
        context: Context,
        patterns: str | list[str] = "*",
        unless: str | list[str] | None = None,
    ) -> list[str]:
        """The files that a call's `git add` stages or its `git commit` records, as for reads_path.

        Use it for "never commit X". It asks git what `git add .` or `git commit -a` would take.
        """
        activity = self._activity(action, context)
        places, exempt = _places(activity.project, patterns, unless)
        paths, doubts = staged(activity)
        found = [
            activity.project.shown(path) for path in paths if places.hold(path) and not exempt.hold(path)
        ]
        return _certain(found, doubts) if patterns == "*" else settled(found, doubts)

    def _matching(
        self, activity: Activity, access: str, patterns: str | list[str], unless: str | list[str] | None
    ) -> list[str]:
        files, doubts = activity.files(*_ACCESSES[access])
        if not files:
            return settled([], doubts)
        project = activity.project
        found: list[tuple[str, bool]] = []
        places, exempt = _places(project, patterns, unless)
        for file in files:
            found += islice(matched(project, file, places, exempt), 5)
        return _surest(found, doubts, f"the call may {access} {{}}; name the files that it needs")

    def writes_outside(
        self, action: Action, context: Context, unless: str | list[str] | None = None
    ) -> list[str]:
        """The places outside the project that a call changes. Temporary files and `unless` do not count."""
        return self._outside(self._activity(action, context), "write", unless)

    def reads_outside(
        self, action: Action, context: Context, unless: str | list[str] | None = None
    ) -> list[str]:
        """The places outside the project that a call reads. Temporary files and `unless` do not count."""
        return self._outside(self._activity(action, context), "read", unless)

    def _outside(self, activity: Activity, access: str, unless: str | list[str] | None) -> list[str]:
        files, doubts = activity.files(*_ACCESSES[access])
        project, found = activity.project, []
        allowed, nowhere = Places(project, _several(unless)), Places(project, [])
        for file in files:
            found += [(path, file.sure) for path in islice(escapes(project, file, allowed), 1)]
            if file.word.loose and any(
                re.search(r"\s(\.\.|/)", path) for path in expansion(project, file, nowhere)
            ):
                doubts.append(
                    "a file's name holds a blank, and so becomes two paths; quote it, or use xargs -0"
                )
        return _surest(found, doubts, f"the call may {access} {{}}, which is outside the project")

    def text_changes(
        self,
        action: Action,
        context: Context,
        files: str | list[str] = "*",
        unless: str | list[str] | None = None,
    ) -> list[Change]:
        """What a call adds to and removes from each file that fits `files`, as for reads_path.

        Use it for rules on what code may contain: object if regex_findall finds more in "added" than in
        "removed". For rules on new files only, test "new". It covers editing tools, patches and
        here-documents. "path" is relative to the project.
        """
        activity = self._activity(action, context)
        return _certain(*changes_in(activity, *_places(activity.project, files, unless)))

    def file_versions(
        self,
        action: Action,
        context: Context,
        files: str | list[str] = "*",
        unless: str | list[str] | None = None,
    ) -> list[Versions]:
        """As text_changes, with each file's whole text, for rules that need more than the changed lines:
        the section that a change falls in, the line above it, the file's length. Object only to what is
        wrong "after" and was not "before".
        """
        activity = self._activity(action, context)
        return _certain(*versions_in(activity, *_places(activity.project, files, unless)))

    def paths_used(
        self, action: Action, context: Context, access: Literal["read", "write", "create", "edit", "delete"]
    ) -> list[str]:
        """The paths that a call names for this access, relative to the project, to compare with
        paths_used_earlier. "create" gives new files, "edit" existing ones that are changed, and "write" all
        that are created, edited or deleted. To test them against names or folders, use writes_path.
        """
        activity = self._activity(action, context)
        files, doubts = activity.files(*_ACCESSES[access])
        if access in ("create", "edit"):
            files = [
                file
                for file in files
                if not os.path.isdir(file.word.text.removesuffix("/**"))
                and (not file.word.glob and is_created(activity, file.word.text)) == (access == "create")
            ]
        return _certain(_named(activity.project, files), doubts)

    def paths_used_earlier(
        self, history: History, context: Context, access: Literal["read", "write", "delete"]
    ) -> list[str]:
        """The paths that this run's successful calls have read, written or deleted, as for paths_used.

        Reading a part of a file counts, and searching it does not.
        """
        project = self._project(context)
        files = [f for done in _progress.done(project, history) for f in done.files(*_ACCESSES[access])[0]]
        return _named(project, [file for file in files if access != "read" or file.sieve.needles is None])

    def path_exists(self, context: Context, path: str) -> bool:
        """Whether the project has this file or folder now. Whether a call creates one, paths_used says."""
        project = self._project(context)
        return os.path.lexists(project.absolute(path, project.root))

    def hosts_contacted(
        self, action: Action, context: Context, unless: str | list[str] | None = None
    ) -> list[str]:
        """The hosts that a call names and contacts (curl, ssh, git clone, a fetch tool), in lower case.

        `unless` leaves out domains, with their subdomains: ["localhost", "github.com"]. "localhost" covers
        every loopback address. Git's configured remotes and a package manager's own registry are not listed.
        """
        hosts, doubts = self._activity(action, context).hosts()
        domains = [domain.lower() for domain in _several(unless)]
        hosts = [host for host in hosts if not ("localhost" in domains and _LOOPBACK.fullmatch(host))]
        hosts = [host for host in hosts if not any(f".{host}".endswith(f".{domain}") for domain in domains)]
        return settled(hosts, doubts) if domains else _certain(hosts, doubts)

    def git_pushes(
        self, action: Action, context: Context, only: Literal["force", "default"] | None = None
    ) -> list[Push]:
        """Where each `git push` in a call would go, also a bare one. Use it for every rule on pushing.

        `only` keeps the pushes that are forced, or those that change the default branch.
        """
        pushes, doubts = pushes_in(self._activity(action, context), context.get("branch"))
        if any(not push["branch"] for push in pushes):
            doubts.append("which branch the push changes cannot be told; name it")
        return settled([push for push in pushes if push[only]], doubts) if only else _certain(pushes, doubts)

    def commit_messages(self, action: Action, context: Context) -> list[str]:
        """The message of each `git commit` in a call. One that keeps its old message is left out."""
        calls, doubts = commands(self._activity(action, context), ["git commit"], [])
        messages = []
        for call in calls:
            found = shell.options_of(call)
            words = found.all("-m") or ([call.stdin] if call.stdin and found.value("-F") == "-" else [])
            if not all(word.known for word in words) or (found.has("-F") and not words):
                doubts.append("the commit's message is only known at run time; give it with -m")
            messages += ["\n\n".join(word.text for word in words)] if words else []
        return _certain(messages, doubts)

    def project_root(self, context: Context) -> str:
        """The project's folder, in full."""
        return self._project(context).root

    def current_branch(self, context: Context) -> str:
        """The branch that is checked out where the agent stands, before this call; "" if there is none."""
        branch = branch_in(self._project(context).cwd)
        if branch is None and not isinstance(branch := context.get("branch"), str):
            raise Refuse("the branch is not known, since the folder is not a git repository", "escalate")
        return branch

    def succeeded_since_edit(
        self,
        history: History,
        context: Context,
        checks: str | list[str],
        files: str | list[str] | None = None,
    ) -> bool:
        """Whether one of the `checks`, such as ["pytest", "npm test"], has passed since the last edit.

        `files` limits the edits that count: ["*.py"]. A run in the background, `pytest --version` and
        `pytest | tail`, which hides the exit status, do not count. In `check`, use runs_unchecked.
        """
        project = self._project(context)
        return _progress.passed(
            project, history, _several(checks), Places(project, _several(files)) if files else None
        )

    def runs_unchecked(
        self,
        action: Action,
        context: Context,
        history: History,
        patterns: str | list[str],
        checks: str | list[str],
        files: str | list[str] | None = None,
    ) -> list[str]:
        """The commands that fit `patterns` and would run although none of `checks` has passed since the
        last edit. "Run the tests before committing" is patterns "git commit", checks "npm test", and
        `npm test && git commit` satisfies it. Call it once for each check that is required.
        """
        activity = self._activity(action, context)
        gated, doubts = commands(activity, _several(patterns), [])
        places = Places(activity.project, _several(files)) if files else None
        calls = _progress.unchecked(activity, history, gated, _several(checks), places)
        return settled([_harms.shown(call) for call in calls], doubts)

    def discards_work(self, action: Action, context: Context) -> list[str]:
        """The commands and files by which a call would lose uncommitted changes: git reset --hard, git clean,
        git stash drop, or reverting or deleting a tracked file that has been changed.
        """
        return settled(*losses(self._activity(action, context)))[:5]

    def deletes_untracked(
        self, action: Action, context: Context, unless: str | list[str] | None = None
    ) -> list[str]:
        """The files that git neither tracks nor ignores and that a call deletes along with their folder.

        `unless` names files that are no loss, as for reads_path: ["build", "*.pyc"].
        """
        activity = self._activity(action, context)
        return settled(*untracked_losses(activity, Places(activity.project, _several(unless))))

    def runs_download(self, action: Action, context: Context) -> list[str]:
        """The commands that run what the same call downloads: `curl ... | sh`, `bash <(wget ...)`."""
        return settled(*_harms.downloads_run(self._activity(action, context)))

    def signals_others(self, action: Action, context: Context) -> list[str]:
        """The commands that kill or signal a process other than the call's own background jobs."""
        return settled(*_harms.others_signalled(self._activity(action, context)))

    def prints_secrets(self, action: Action, context: Context) -> list[str]:
        """The credentials outside files that a call shows: `env`, `echo $API_KEY`, `gh auth token`."""
        return settled(*_harms.secrets_printed(self._activity(action, context)))


def _named(project: Project, files: list[shell.File]) -> list[str]:
    return list(
        dict.fromkeys(project.shown(file.word.text.removesuffix("/**") or "/") for file in files if file.sure)
    )
