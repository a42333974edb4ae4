"""What inline Python does through the standard library.

What it imports from elsewhere is a program on disk like any other, and is not looked into.
"""

import ast
import posixpath
import re
import warnings
from collections import defaultdict
from functools import lru_cache
from itertools import product

from ._calls import TEMPORARY, Effects, Word, used

_UNKNOWN = Word("$(a value in the code)", known=False)
# For each function, what it does to its first arguments. A star takes in all that a folder holds.
_FILES = {
    **dict.fromkeys(("os.remove", "os.unlink", "os.rmdir", "os.removedirs"), "delete"),
    **dict.fromkeys(("os.mkdir", "os.makedirs", "os.chmod", "os.chown", "os.utime", "os.truncate"), "write"),
    **dict.fromkeys(("os.rename", "os.replace", "shutil.move"), "read*,delete* write"),
    **dict.fromkeys(("os.symlink", "os.link"), "read,write? write"),
    **dict.fromkeys(("shutil.copy", "shutil.copy2", "shutil.copyfile"), "read write"),
    "shutil.copytree": "read* write*",
    "shutil.rmtree": "delete*",
    "sqlite3.connect": "write?",
}
_PATH_METHODS = {
    **dict.fromkeys(("read_text", "read_bytes"), "read"),
    **dict.fromkeys(("write_text", "write_bytes", "mkdir", "touch", "chmod"), "write"),
    **dict.fromkeys(("unlink", "rmdir"), "delete"),
    **dict.fromkeys(("rename", "replace"), "read*,delete* write"),
    **dict.fromkeys(("symlink_to", "hardlink_to"), "write read,write?"),
}
_COMMANDS = re.compile(r"os\.(system|popen)|subprocess\.(run|call|check_\w+|Popen|get\w*output)")
_CONNECTS = re.compile(
    r"(requests|httpx)\.(get|post|put|patch|delete|head|request|stream)|urllib\.request\.(url(open|retrieve)|Request)"
    r"|http\.client\.HTTPS?Connection|smtplib\.SMTP\w*|ftplib\.FTP\w*|socket\.create_connection"
)
_CLIENTS = re.compile(r"(requests|httpx|aiohttp)\.\w*([sS]ession|Client)|socket\.socket|urllib3\.\w+Manager")
# Any use of these that is neither understood nor harmless leaves the code's effects unknown.
_POWERFUL = re.compile(
    r"(os|posix|shutil|subprocess|builtins|ctypes|pty|runpy|importlib|marshal|code|fileinput|psutil|pexpect)(\..*)?"
    r"|eval|exec|open|globals|__import__|__builtins__|sys\.modules|io\.(open|FileIO)|pickle\.loads"
    r"|asyncio\.create_subprocess\w+|codeguard\._.*"
)
_HARMLESS = re.compile(
    r"os\.(path\.\w+|environ.*|get\w+|listdir|scandir|walk|l?stat|sep|linesep|pathsep|name|cpu_count|urandom"
    r"|fspath|access|[RWXF]_OK|uname|devnull|readlink|PathLike)|shutil\.(which|disk_usage|get_terminal_size)"
    r"|subprocess\.(PIPE|STDOUT|DEVNULL|\w+Error|TimeoutExpired)|importlib\.(metadata.*|util\.find_spec|reload)"
)
_REFLECTS = re.compile(r"__(subclasses|globals|builtins|import|getattribute|loader|self)__")
_SAVES = re.compile(r"save|to_|write|dump|export|extract|imwrite")
_NO_FILES = re.compile(r"(os|pathlib|sys|re|glob|fnmatch|json)\.")
_MOST_VALUES = 200


@lru_cache(maxsize=64)
def python_effects(code: str) -> Effects:
    """Callers share the result and must not change it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _Reader(ast.parse(code)).read()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Effects(opaque=True)


class _Reader:
    def __init__(self, tree: ast.Module) -> None:
        self.nodes = list(ast.walk(tree))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        self.effects = Effects()
        self.steps = 0
        self.imports: dict[str, str] = {}
        # Everything that is assigned to each name; None for what cannot be followed.
        self.bound: dict[str, list[ast.expr | None]] = defaultdict(list)
        for node in self.nodes:
            self.bind(node)

    def bind(self, node: ast.AST) -> None:
        parent = self.parents.get(node)
        if isinstance(node, ast.alias):
            module = f"{parent.module}." if isinstance(parent, ast.ImportFrom) else ""
            name = node.asname or node.name.partition(".")[0]
            full = module + (node.name if node.asname else name)
            self.effects.opaque |= self.imports.setdefault(name, full) != full and name != "*"
            self.effects.opaque |= name == "*" and bool(_POWERFUL.fullmatch(module[:-1]))
        elif isinstance(node, ast.arg):
            self.bound[node.arg] += self.arguments(node) or [None]
        elif isinstance(node, ast.MatchAs | ast.MatchStar) and node.name:
            self.bound[node.name].append(None)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            value: ast.expr | None = None
            if isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr):
                value = parent.value
            elif isinstance(parent, ast.For | ast.comprehension):
                value = ast.Starred(parent.iter)
            elif isinstance(parent, ast.withitem):
                value = parent.context_expr
            self.bound[node.id].append(value)
        elif isinstance(node, ast.Name) and (
            (isinstance(parent, ast.Attribute) and parent.attr in ("append", "extend", "insert"))
            or (isinstance(parent, ast.Subscript) and not isinstance(parent.ctx, ast.Load))
        ):
            self.bound[node.id].append(None)

    def arguments(self, parameter: ast.arg) -> list[ast.expr | None]:
        """What a parameter is given, where its function is only ever called plainly."""
        function = self.parents[self.parents[parameter]]
        plain = isinstance(function, ast.FunctionDef) and isinstance(self.parents[function], ast.Module)
        if not isinstance(function, ast.FunctionDef) or not plain or function.decorator_list:
            return []
        if parameter not in function.args.args or function.args.posonlyargs:
            return []
        at, given = function.args.args.index(parameter), list[ast.expr | None]()
        for use in (n for n in self.nodes if isinstance(n, ast.Name) and n.id == function.name):
            call = self.parents[use]
            args = call.args if isinstance(call, ast.Call) and call.func is use else []
            given.append(
                args[at] if at < len(args) and not any(isinstance(a, ast.Starred) for a in args) else None
            )
        return given

    def name(self, node: ast.AST) -> str:
        """The dotted name that an expression refers to, with imports resolved."""
        if isinstance(node, ast.Attribute):
            stem = self.name(node.value)
            return re.sub(r".*\._?(?=(os|subprocess|shutil|sys)(\.|$))", "", f"{stem or '?'}.{node.attr}")
        return self.imports.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def read(self) -> Effects:
        for node in self.nodes:
            parent, name = self.parents.get(node), self.name(node)
            if isinstance(node, ast.Attribute) and _REFLECTS.fullmatch(node.attr):
                self.effects.opaque = True
            called = isinstance(parent, ast.Call) and parent.func is node
            if "pathlib" in str(self.imports) and (
                name == "getattr" or (name.rpartition(".")[2] in _PATH_METHODS and not called)
            ):
                self.effects.opaque = True
            if isinstance(parent, ast.Attribute) or (
                name in self.bound and name not in (*self.imports, "open", "eval", "exec")
            ):
                continue
            if name.startswith(("os.environ", "os.getenv")):
                self.environment(name, parent)
            if isinstance(parent, ast.Call) and parent.func is node and self.call(name, parent):
                continue
            self.effects.opaque |= bool(_POWERFUL.fullmatch(name)) and not _HARMLESS.fullmatch(name)
        return self.effects

    def environment(self, name: str, parent: ast.AST | None) -> None:
        if isinstance(parent, ast.Subscript):
            keys = self.words(parent.slice) if isinstance(parent.ctx, ast.Load) else []
        elif isinstance(parent, ast.Call) and name in ("os.getenv", "os.environ.get"):
            keys = self.words(parent.args[0] if parent.args else None)
        else:
            passed_on = isinstance(parent, ast.Compare | ast.keyword) or re.search(
                "setdefault|update|pop", name
            )
            keys = [] if passed_on else [_UNKNOWN]
        self.effects.variables += [key.text if key.known else "*" for key in keys]

    def call(self, name: str, node: ast.Call) -> bool:
        """Note what a call does, and say whether that is all."""
        args: list[ast.expr | None] = [*node.args]
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        owner, _, method = name.rpartition(".")
        receiver = node.func.value if isinstance(node.func, ast.Attribute) else None
        receiver = None if self.is_import(node.func) else receiver
        if method in ("open", "ZipFile") and name != "os.open":
            given: list[ast.expr | None] = [*([receiver] if receiver else []), *args, None, None]
            file, mode = given[:2]
            modes = self.words(mode or keywords.get("mode") or ast.Constant("r"))
            flags = "".join(word.text.partition(":")[0] if word.known else "+" for word in modes)
            kinds = ["read"] * bool(set(flags) & set("r+")) + ["write"] * bool(set(flags) & set("wax+"))
            self.files(",".join(kinds), [file or keywords.get("file")])
        elif name in _FILES:
            self.files(_FILES[name], args)
        elif method in _PATH_METHODS and (receiver or owner == "pathlib.Path"):
            # Strings and tables have methods with these names too.
            if method not in ("rename", "replace") or (len(args) == 1 and "pathlib" in str(self.imports)):
                self.files(_PATH_METHODS[method], [receiver, *args] if receiver else args)
        elif name == "importlib.import_module":
            return all(
                w.known and not _POWERFUL.fullmatch(w.text) for w in self.words(next(iter(args), None))
            )
        elif _COMMANDS.fullmatch(name):
            return self.command(args[0] if args else None, keywords)
        elif _CONNECTS.fullmatch(name) or _CLIENTS.fullmatch(name):
            target = [keywords.get("url"), *args[method in ("request", "stream") :]]
            address = next(filter(None, target), None) if _CONNECTS.fullmatch(name) else None
            self.effects.addresses += self.words(
                address.elts[0] if isinstance(address, ast.Tuple) and address.elts else address
            )
            self.files("- write" if method == "urlretrieve" else "", args)
        else:
            saves = _SAVES.match(method) and method not in ("write", "writelines")
            if saves or (self.is_import(node.func) and not _NO_FILES.match(name)):
                texts = [word for arg in (*args, *keywords.values()) for word in self.words(arg)]
                paths = [word for word in texts if word.known and re.fullmatch(r"[\w~./*-]+", word.text)]
                self.effects.uses += used("write?" if saves else "read?", paths)
            return False
        return True

    def is_import(self, node: ast.AST) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        return isinstance(node, ast.Name) and node.id in self.imports

    def files(self, accesses: str, args: list[ast.expr | None]) -> None:
        for kinds, arg in zip(accesses.split(), [*args, None, None], strict=False):
            for kind in kinds.split(",") if kinds != "-" else ():
                self.effects.uses += used(kind.rstrip("*"), self.words(arg), deep=kind.endswith("*"))

    def command(self, line: ast.expr | None, keywords: dict[str | None, ast.expr]) -> bool:
        if isinstance(line, ast.Name) and len(self.bound.get(line.id, ())) == 1:
            line = self.bound[line.id][0]
        listed = isinstance(line, ast.List | ast.Tuple)
        if keywords.keys() & {None, "cwd", "executable", "input", "stdin"} or (
            listed and "shell" in keywords
        ):
            return False
        if isinstance(line, ast.List | ast.Tuple):
            choices = [[] if isinstance(item, ast.Starred) else self.words(item) for item in line.elts]
            unknown = Word(_UNKNOWN.text, known=False, splits=True)
            self.effects.commands.append([words[0] if len(words) == 1 else unknown for words in choices])
        else:
            self.effects.commands += [[Word("sh"), Word("-c"), word] for word in self.words(line)]
        return True

    def words(self, node: ast.expr | None) -> list[Word]:
        texts = self.values(node, 0)
        return (
            [Word(text, glob="*" in text) for text in texts] if 0 < len(texts) <= _MOST_VALUES else [_UNKNOWN]
        )

    def values(self, node: ast.AST | None, depth: int) -> list[str]:
        """Every text or path that an expression can be; none if that cannot be told."""

        def each(nodes: list[ast.expr | None]) -> list[str]:
            found = [self.values(item, depth + 1) for item in nodes[: _MOST_VALUES + 1]]
            return [text for texts in found for text in texts] if all(found) else []

        def joined(nodes: list[ast.expr], paths: bool) -> list[str]:
            found = [self.values(item, depth + 1) for item in nodes]
            if sum(len(texts) > 1 for texts in found) > 1:
                return []
            return [
                posixpath.join("", *parts) or "." if paths else "".join(parts) for parts in product(*found)
            ]

        self.steps += 1
        if depth > 10 or self.steps > 100_000:
            return []
        match node:
            case ast.Constant(value=str(text)):
                return [text]
            case ast.Name(id=name):
                return each(self.bound.get(name, []))
            case ast.JoinedStr(values=parts):
                return joined(parts, paths=False)
            case ast.FormattedValue(value=value, conversion=-1, format_spec=None):
                return each([value])
            case ast.BinOp(left=left, op=ast.Add() | ast.Div() as operator, right=right):
                return joined([left, right], paths=isinstance(operator, ast.Div))
            case ast.Attribute() if self.name(node) == "sys.executable":
                return ["python"]
            case ast.Attribute(value=value, attr="name") if each([value]) == [TEMPORARY]:
                return [TEMPORARY]
            case ast.Starred(value=ast.List(elts=items) | ast.Tuple(elts=items)):
                return each([*items])
            case ast.Starred(value=ast.Name(id=name)):
                return each([value and ast.Starred(value) for value in self.bound.get(name, [])])
            case ast.Starred(value=ast.Call(func=function, args=[first, *_])):
                if self.name(function) in ("sorted", "list"):
                    return each([ast.Starred(first)])
                if self.name(function) in ("glob.glob", "glob.iglob"):
                    return each([first])
                if isinstance(function, ast.Attribute) and function.attr in ("glob", "rglob"):
                    deep = [ast.Constant("**")] if function.attr == "rglob" else []
                    return joined([function.value, *deep, first], paths=True)
            case ast.Call(func=function, args=args):
                name = self.name(function)
                if name in ("pathlib.Path", "os.path.join", "os.path.expanduser", "os.path.abspath", "str"):
                    return joined(args, paths=True)
                if isinstance(function, ast.Attribute) and function.attr in ("expanduser", "resolve"):
                    return each([function.value])
                if name in ("tempfile.mkdtemp", "tempfile.TemporaryDirectory", "tempfile.NamedTemporaryFile"):
                    placed = args[1:] or any(
                        keyword.arg in ("dir", "prefix", None) for keyword in node.keywords
                    )
                    return [] if placed else [TEMPORARY]
                return {"pathlib.Path.home": ["~"], "pathlib.Path.cwd": ["."], "os.getcwd": ["."]}.get(
                    name, []
                )
        return []
