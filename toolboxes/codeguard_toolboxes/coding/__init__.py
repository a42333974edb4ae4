"""What a coding agent's call does, on any host and through any of its tools."""

import os
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from codeguard import History, Refuse, toolbox

from ..shell import analysis as shell
from ..shell.analysis import Command
from . import _harms, _progress
from ._activity import Activity, settled
from ._changes import Change, changes_in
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
_ACCESSES = {"read": ("read",), "write": ("write", "delete"), "delete": ("delete",)}


def _several(items: str | list[str] | None) -> list[str]:
    items = [items] if isinstance(items, str) else [] if items is None else items
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) and item for item in items):
        raise ValueError(f"expected a pattern or a list of patterns, none of them empty, not {items!r}")
    return list(items)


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
        "files that it reads, writes or deletes, the text that it adds, the hosts that it contacts, git "
        "pushes, commits and branches, and whether tests have passed since the last edit. One rule covers "
        "every tool."
    ),
    examples=_HERE / "seeds",
    samples=sample_calls,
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
        cannot be analysed is put to a person for you. For "unless the user asks", return escalate().

        A pattern is a program, then subcommands, operands and flags that must all be present, in any order
        or spelling: "sudo", "npm run dev", "git add -A|--all", "git add .", "git commit --no-verify",
        "cargo build|run --release", "pip|pip3 install". `|` separates choices and `*` is a wildcard. It sees
        through chains, pipes, $(...), loops, env, xargs, npx, uv run, python -m and bash -c.
        `unless` exempts commands that begin so: patterns "cargo update", unless "cargo update --precise".
        """
        calls, doubts = self._activity(action, context).matching(_several(patterns))
        exempt = _several(unless)
        return settled(
            [_harms.shown(c) for c in calls if not any(shell.begins_with(c, e) for e in exempt)], doubts
        )

    def runs_other_than(self, action: Action, context: Context, allowed: str | list[str]) -> list[str]:
        """The commands in a call that no entry allows. Use it to ALLOW ONLY some: ["ls", "git status"].

        An entry is a program and the words that must follow it. Builtins (cd) and wrappers need entries too.
        """
        return shell.unlisted_in(self._activity(action, context).line, _several(allowed))

    def commands_run(
        self, action: Action, context: Context, patterns: str | list[str] = "*"
    ) -> list[Command]:
        """The commands that fit a pattern, taken apart, for what a pattern alone cannot say.

        "flags" has each flag in all its spellings; "operands" has the other arguments, subcommand first;
        "piped_from" names the programs that feed it, as ["npm"] for the `tail` of `npm test | tail`;
        "wrappers" is ["uv"] for the `pytest` of `uv run pytest`; "dynamic" marks an unknown argument.
        """
        calls, doubts = self._activity(action, context).matching(_several(patterns))
        return _certain([shell.describe(call) for call in calls], doubts)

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

    def _matching(
        self, activity: Activity, access: str, patterns: str | list[str], unless: str | list[str] | None
    ) -> list[str]:
        files, doubts = activity.files(*_ACCESSES[access])
        if not files:
            return settled([], doubts)
        project = activity.project
        found: list[tuple[str, bool]] = []
        places, exempt = (Places(project, _several(each)) for each in (patterns, unless))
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

    def text_changes(self, action: Action, context: Context, files: str | list[str] = "*") -> list[Change]:
        """The lines that a call adds to and removes from each file that fits `files`, as for reads_path.

        Use it for rules on what code may contain: search change["added"] with regex_search. It covers
        editing tools, patches and here-documents. "path" is relative to the project.
        """
        activity = self._activity(action, context)
        return _certain(*changes_in(activity, Places(activity.project, _several(files))))

    def paths_used(
        self, action: Action, context: Context, access: Literal["read", "write", "delete"]
    ) -> list[str]:
        """The paths that a call names for this access, relative to the project, to compare with
        paths_used_earlier. To test them against names or folders, use reads_path or writes_path.
        """
        activity = self._activity(action, context)
        files, doubts = activity.files(*_ACCESSES[access])
        return _certain(_named(activity.project, files), doubts)

    def paths_used_earlier(
        self, history: History, context: Context, access: Literal["read", "write", "delete"]
    ) -> list[str]:
        """The paths that this run's successful calls have read, written or deleted, as for paths_used."""
        project = self._project(context)
        done = [activity for step, activity in _progress.past(project, history) if step.status == "ok"]
        return _named(project, [file for activity in done for file in activity.files(*_ACCESSES[access])[0]])

    def path_exists(self, context: Context, path: str) -> bool:
        """Whether a path from paths_used or text_changes exists now. False means that the call creates it."""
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
        calls, doubts = self._activity(action, context).matching(["git commit"])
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
        gated, doubts = activity.matching(_several(patterns))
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
