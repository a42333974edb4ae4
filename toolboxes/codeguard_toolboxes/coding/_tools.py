"""Reads a call of any host's tool into commands, files and addresses."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from ..shell.analysis import Sieve, Word, name_filters, needles_of, within
from ._patches import Edit, edits_in

# What each tool does to the paths that it is given. An MCP tool is known by the end of its name.
_KINDS = {
    "none": "Agent Task Skill activate_skill SlashCommand TodoWrite write_todos update_plan ExitPlanMode "
    "save_memory WebSearch google_web_search AskUserQuestion ToolSearch TaskCreate TaskUpdate "
    "StructuredOutput",
    "list": "Glob LS glob list_directory list_dir list_directory_with_sizes directory_tree search_files "
    "get_file_info list_files",
    "read": "Read NotebookRead read_file read_text_file read_media_file read_multiple_files view_image view",
    "sweep": "read_many_files",
    "search": "Grep grep grep_search search_file_content grep_files",
    "write": "Write Edit MultiEdit NotebookEdit write_file edit_file replace create_directory create_file "
    "append_file edit_block",
    "delete": "delete_file remove_file delete_directory remove_directory",
    "move": "move_file rename_file",
    "copy": "copy_file",
    "patch": "apply_patch",
    "editor": "str_replace_editor str_replace_based_edit_tool",
    "unreadable": "PowerShell powershell write_stdin interact_with_process",
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names.split()}
_PATH_KEY = re.compile(
    r"(\w*[pP]aths?|path[A-Z_]\w*|files?|file_?[nN]ames?|(\w+_)?dir|directory|source|destination|src|dest)"
)
_RUNS_CODE = re.compile(r"(?i)mcp_(?!.*browser).*(exec|run|shell|repl\b|terminal)")
_FOLDER_KEYS = ("workdir", "dir_path", "directory", "cwd", "working_directory")
_TEXT_KEYS = (
    ("old_string", "new_string"),
    ("oldText", "newText"),
    ("old_str", "new_str"),
    ("", "new_source"),
    ("", "insert_text"),
)


@dataclass
class Request:
    # A command line, or a list of arguments.
    command: object = None
    folder: str = "."
    # Each access is "list", "read", "write" or "delete", with a question mark if it is a guess.
    uses: list[tuple[str, Word]] = field(default_factory=list)
    sieve: Sieve = field(default_factory=Sieve)
    edits: list[Edit] = field(default_factory=list)
    # Files that are replaced whole, with their new text.
    contents: list[tuple[str, str]] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def read_call(tool: str, args: Mapping[str, Any]) -> Request:
    kind, request = _kind(tool), Request()
    paths = _paths(args)
    if kind == "editor":
        kind = "read" if args.get("command") == "view" else "write"
    if kind == "patch":
        request.edits = edits_in("\n".join(text for value in args.values() for text in _texts(value)))
        request.doubts += [] if request.edits else ["the patch names no file"]
    elif kind == "unreadable":
        request.doubts += [f"what {tool} runs is not a Bash line"] if args.get("chars") != "" else []
    elif kind in ("search", "sweep"):
        _search(request, paths or [Word(".")], args, shows_all=kind == "sweep")
    elif kind in ("move", "copy") and all(isinstance(args.get(k), str) for k in ("source", "destination")):
        source = within(Word(args["source"]), "*")[0]
        request.uses = [("read", source), ("write", Word(args["destination"]))]
        request.uses += [("delete", source)] if kind == "move" else []
    elif kind in ("list", "read", "write", "delete"):
        request.uses = [(kind, within(path, "*")[0] if kind == "delete" else path) for path in paths]
        request.doubts += [f"{tool} is given no path"] if not paths and kind != "list" else []
        for path in paths if kind == "write" else ():
            _new_text(request, path.text, args)
    elif kind != "none":
        _other(request, tool, args, paths)
    request.uses += [
        (access.rstrip("?") + "?", replace(word, text=_tidied(word.text)))
        for access, word in [*request.uses, *(("write", Word(edit.path)) for edit in request.edits)]
        if _tidied(word.text) not in (word.text, "")
    ]
    return request


def _paths(args: Mapping[str, Any]) -> list[Word]:
    return [Word(text) for key, value in args.items() if _PATH_KEY.fullmatch(key) for text in _texts(value)]


def _tidied(path: str) -> str:
    """What a host may make of a path. Claude Code trims it, and Gemini CLI decodes it and drops an `@`."""
    return unquote(re.sub(r"^(file://(localhost)?|@[/\\]*)", "", path.replace("\0", "").strip()))


def _kind(tool: str) -> str:
    if tool in _KIND_OF or not tool.startswith("mcp_"):
        return _KIND_OF.get(tool, "")
    if "__" in tool:
        return _KIND_OF.get(tool.rpartition("__")[2], "") if "_" in tool.rpartition("__")[2] else ""
    names = [name for name in _KIND_OF if "_" in name and tool.endswith("_" + name)]
    return _KIND_OF[max(names, key=len)] if names else ""


def _texts(value: object) -> list[str]:
    return [
        item
        for item in (value if isinstance(value, list | tuple) else [value])
        if item and isinstance(item, str)
    ]


def _search(request: Request, paths: list[Word], args: Mapping[str, Any], shows_all: bool) -> None:
    globs = [glob for key in ("glob", "include", "include_pattern") for glob in _texts(args.get(key))]
    if shows_all:
        named = [Word(text, glob=True) for text in globs + _texts(args.get("paths"))] or paths
        request.uses = [("read", word) for path in named for word in within(path, "*")]
        return
    names = name_filters(globs, _texts(args.get("type")))
    request.uses = [("read", word) for path in paths for word in within(path, names)]
    names_only = args.get("output_mode") in ("files_with_matches", "count")
    request.sieve = Sieve(() if names_only else needles_of(_texts(args.get("pattern"))))


def _new_text(request: Request, path: str, args: Mapping[str, Any]) -> None:
    request.contents += [(path, text) for key in ("content", "file_text") for text in _texts(args.get(key))]
    edits = args.get("edits")
    for edit in [args, *(edits if isinstance(edits, list) else ())]:
        for old, new in _TEXT_KEYS if isinstance(edit, Mapping) else ():
            if new in edit:
                request.edits.append(Edit(path, hunks=[(str(edit.get(old) or ""), str(edit[new] or ""))]))


def _as_command(name: str, args: Mapping[str, Any]) -> list[str] | None:
    """The command that does the same as one of these tools."""
    if name in ("push_files", "create_or_update_file") and args.get("branch"):
        return ["git", "push", "origin", f"HEAD:{args['branch']}"]
    if name == "ExitWorktree" and args.get("discard_changes"):
        return ["git", "worktree", "remove", "--force", "."]
    if name == "executeCode":
        return ["python", "-c", str(args.get("code"))]
    return ["kill", str(args.get("pid"))] if name == "kill_process" else None


def _other(request: Request, tool: str, args: Mapping[str, Any], paths: list[Word]) -> None:
    """A shell or a fetcher is known by its arguments. Any other tool may do anything to its paths."""
    request.command = next((args[key] for key in ("command", "cmd") if args.get(key) is not None), None)
    name, words = tool.rpartition("__")[2], args.get("args")
    if isinstance(request.command, str) and isinstance(words, list):
        request.command += " " + shlex.join(map(str, words))
    request.command = _as_command(name, args) or request.command
    if request.command is None:
        lists = (value for value in args.values() if isinstance(value, list))
        paths += [
            path for items in lists for item in items if isinstance(item, Mapping) for path in _paths(item)
        ]
        request.uses = [(access, path) for path in paths for access in ("read?", "write?")]
        if args.keys() & {"code", "script"} and (tool == "js_repl" or _RUNS_CODE.match(tool)):
            request.doubts += [f"what {tool} runs is not a Bash line"]
        request.doubts += [f"{tool} is given no command"] if tool in ("Bash", "run_shell_command") else []
    else:
        request.folder = next((text for key in _FOLDER_KEYS for text in _texts(args.get(key))), ".")
    socket = args.get("ws")
    urls = [url for key in ("url", "urls", "uri") for url in _texts(args.get(key))]
    urls += _texts(socket.get("url") if isinstance(socket, Mapping) else socket)
    if tool == "web_fetch":
        urls += re.findall(r"\w+://[^\s<>\"']+", str(args.get("prompt")))
    for url in urls:
        if local := re.match(r"(?i)file:(?://[^/]*)?([^?#]+)", url):
            request.uses.append(("read", Word(unquote(local[1]))))
        else:
            request.addresses.append(url)
