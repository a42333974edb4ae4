"""Turns the grammar's tree into chains of pipelines of commands.

The grammar is made for highlighting, and reads some lines otherwise than Bash does without reporting
an error. So only known nodes are accepted, all text between them must be blank, the end of each
here-document is found again by Bash's rule, and operators are regrouped by Bash's precedence.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from tree_sitter import Node

from ._documents import OPENER, misplaced_end, read_document, set_aside
from ._parser import Unreadable, excerpt, text_of, tree
from ._words import Part, Parts, read_word, scripts_in

_WORDS = frozenset(
    {"word", "string", "raw_string", "ansi_c_string", "translated_string", "concatenation", "number"}
    | {"simple_expansion", "expansion", "command_substitution", "process_substitution", "command_name"}
    | {"arithmetic_expansion", "brace_expression", "variable_name", "extglob_pattern", "regex"}
)
_REDIRECTS = frozenset({"file_redirect", "heredoc_redirect", "herestring_redirect"})
_SIMPLE = frozenset({"command", "declaration_command", "unset_command", "variable_assignments"})
_BRANCHES = frozenset({"elif_clause", "else_clause", "case_item", "do_group"})
_OPERATORS = frozenset({"&&", "||", "|", "|&"})
_KEYWORDS = frozenset(
    {"{", "}", "(", ")", "if", "then", "elif", "else", "fi", "for", "select", "in", "while", "until", "do"}
    | {"done", "case", "esac", "function", ";", ";;", ";&", ";;&", "|"}
)
_KINDS = {
    "subshell": "subshell",
    "compound_statement": "group",
    "if_statement": "branch",
    "case_statement": "branch",
    "while_statement": "loop",
    "c_style_for_statement": "loop",
    "for_statement": "for",
    "function_definition": "function",
}
_TIMED = re.compile(rb"\btime[ \t]+(?:-p[ \t]+)?(?=\(|(?:\{|for|while|until|if|case)\s)")
_BLANK = re.compile(rb"(?:[ \t\n]|\\\n)*")
_SPACE = re.compile(rb"(?:[ \t]|\\\n)*")
# The grammar drops the dash of `python - <<END`.
_LOST_DASH = re.compile(rb"[ \t]+-[ \t]+")


@dataclass
class Redirection:
    operator: str
    descriptor: str
    target: Parts


@dataclass
class Statement:
    """A simple command, which has `words`, or a compound one, which has `bodies`."""

    kind: str
    source: str
    words: list[Parts] = field(default_factory=list)
    redirections: list[Redirection] = field(default_factory=list)
    bodies: list[list["Chain"]] = field(default_factory=list)
    # The variable of a `for`, or the name of a function.
    name: str = ""


@dataclass
class Pipeline:
    # The operator before it: "", "&&" or "||".
    operator: str = ""
    negated: bool = False
    stages: list[Statement] = field(default_factory=list)


@dataclass
class Chain:
    pipelines: list[Pipeline]
    background: bool = False


@lru_cache(maxsize=128)
def parse(line: str) -> list[Chain]:
    """Parse a command line. Callers share the result and must not change it."""
    if re.search("[\0\ud800-\udfff]", line):
        raise Unreadable("it holds a NUL or a character that is not valid Unicode")
    try:
        return _parse(line, {})
    except Unreadable:
        # The grammar stumbles on much that follows `<<END` on its line: `2>&1 | tail`, `&` or `; ls`.
        plain, documents = set_aside(line)
        if not documents:
            raise
    return _parse(plain, documents)


def _parse(line: str, documents: dict[int, Parts]) -> list[Chain]:
    root = tree(line + "\n")
    for match in _TIMED.finditer(source := line.encode()):
        # The grammar knows `time` only before a simple command.
        node = root.named_descendant_for_byte_range(match.start(), match.start() + 4)
        if node and node.parent and node.parent.type == "command_name" and text_of(node.parent) == "time":
            blank = b" " * len(match[0])
            return _parse((source[: match.start()] + blank + source[match.end() :]).decode(), documents)
    if root.has_error:
        node = root
        while faulty := [child for child in node.children if child.has_error]:
            node = faulty[0]
        near = line.encode()[node.start_byte :].decode(errors="replace") or line[-40:]
        raise Unreadable(f"line {node.start_point[0] + 1} is not understood near {excerpt(near)}")
    reader = _Reader((line + "\n").encode(), documents)
    reader.check_gaps(root)
    chains = reader.chains(root.children)
    if reader.unplaced:
        raise reader.unclear(min(reader.unplaced))
    return chains


class _Reader:
    def __init__(self, source: bytes, documents: dict[int, Parts]) -> None:
        self.source = source
        # The here-documents that were set aside, by the offset of the `<` that stands for each.
        self.documents = documents
        self.unplaced = set(documents)

    def unclear(self, at: int) -> Unreadable:
        near = excerpt(self.source[at : at + 200].decode(errors="replace").strip(" \n"))
        return Unreadable(f"the syntax near {near} is not supported; write it more plainly")

    def follows_space(self, node: Node, others: bytes = b"") -> bool:
        at = node.start_byte
        while self.source.endswith(b"\\\n", 0, at):
            at -= 2
        return not at or self.source[at - 1] in b" \t\n" + others

    def check_gaps(self, root: Node) -> None:
        at, previous, pending = 0, "", [root]
        while pending:
            node = pending.pop()
            if node.children and node.type not in _WORDS and node.type != "heredoc_body":
                pending += reversed(node.children)
            elif node is not root:
                # An operator can swallow the word before it, as in `rm -f<<END`.
                if not node.is_named and text_of(node) != node.type:
                    raise self.unclear(node.start_byte)
                dash = node.type in ("<<", "<<-") and _LOST_DASH.fullmatch(self.source, at, node.start_byte)
                if not dash and not _BLANK.fullmatch(self.source, at, max(at, node.start_byte)):
                    raise self.unclear(at)
                continued = self.source.startswith(b"\\\n", at) and node.type not in _OPERATORS
                if (
                    continued
                    and not self.follows_space(node, b";&|(")
                    and not {node.type, previous} <= _WORDS
                ):
                    raise self.unclear(at)
                if node.is_extra and not self.follows_space(node, b";&|("):
                    raise self.unclear(at)
                at, previous = node.end_byte, node.type
        if not _BLANK.fullmatch(self.source, at):
            raise self.unclear(at)

    def chains(self, nodes: list[Node]) -> list[Chain]:
        chains: list[Chain] = []
        previous: Node | None = None
        for node in nodes:
            if node.type == "{" and self.source[node.end_byte] not in b" \t\n":
                raise self.unclear(node.start_byte)
            if node.type == "&" and chains:
                chains[-1].background = True
            elif node.is_named and node.type != "comment":
                if previous and _SPACE.fullmatch(self.source, previous.end_byte, node.start_byte):
                    raise self.unclear(previous.start_byte)
                chains.append(_regroup(self.flatten(node)))
            elif node.type != "comment" and node.type not in _KEYWORDS:
                raise self.unclear(node.start_byte)
            previous = node if node.is_named else None
        return chains

    def flatten(self, node: Node) -> list[Statement | str]:
        """The statements and operators under a node, in the order written."""
        if node.type == "!" and self.source[node.end_byte] not in b" \t":
            raise self.unclear(node.start_byte)
        if node.type in _OPERATORS or node.type == "!":
            return [node.type]
        if node.type == "comment":
            return []
        if node.type in ("list", "pipeline", "negated_command"):
            return [item for child in node.children for item in self.flatten(child)]
        if node.type == "redirected_statement":
            body = node.child_by_field_name("body")
            items = self.flatten(body) if body else [Statement("simple", "")]
            last = items[-1]
            assert isinstance(last, Statement)
            rest = [child for child in node.children if child != body]
            if body and _LOST_DASH.fullmatch(self.source, body.end_byte, rest[0].start_byte):
                last.words.append(read_word("-"))
                last.source += " -"
            elif body and not _SPACE.fullmatch(self.source, body.end_byte, rest[0].start_byte):
                raise self.unclear(body.start_byte)
            last.source = f"{last.source} {self.source[rest[0].start_byte : node.end_byte].decode()}".strip()
            return items + self.fill(last, rest)
        statement = Statement("simple", text_of(node))
        if node.type in _SIMPLE or node.type == "variable_assignment":
            return [statement, *self.fill(statement, node.children if node.type in _SIMPLE else [node])]
        if node.type == "test_command" or statement.source.startswith("(("):
            self.test(statement, node)
        elif node.type in _KINDS:
            self.compound(statement, node)
        else:
            raise self.unclear(node.start_byte)
        return [statement]

    def test(self, statement: Statement, node: Node) -> None:
        source = statement.source
        if source.startswith("(("):
            statement.kind, statement.words = "group", [read_word("$" + source)]
            return
        tokens, pending = [], [node]
        while pending:
            child = pending.pop()
            if child.type in _WORDS or not child.children:
                tokens.append(child)
            else:
                pending += reversed(child.children)
        if not source.startswith("[["):
            # `[` is an ordinary command, so an operator in it is a redirection or ends it.
            self.add_words(statement, tokens)
            return
        counts = re.search(r"\s-(eq|ne|lt|le|gt|ge|v)\s", source)
        if re.search(r"[<>]\(|\]\].*\S", source[2:].replace(":]]", ""), re.S):
            raise self.unclear(node.start_byte)
        inner = Part("arithmetic" if counts else "expansion", source[2:-2].strip(), True, scripts_in(source))
        statement.words = [(Part("text", "[[", True),), (inner,)]

    def compound(self, statement: Statement, node: Node) -> None:
        statement.kind = _KINDS[node.type]
        children = list(node.children)
        if node.type == "c_style_for_statement":
            header = self.source[children[1].start_byte : children[-1].start_byte].decode()
            statement.words, children = [read_word("$" + header.rstrip("; \t\n"))], children[-1:]
        elif name := node.child_by_field_name("variable") or node.child_by_field_name("name"):
            statement.name = text_of(name)
            children.remove(name)
            if node.type == "for_statement" and (children[0].type, children[1].type) != ("for", "in"):
                statement.words.append(read_word('"$@"'))
        self.bodies(statement, children)

    def bodies(self, statement: Statement, nodes: list[Node]) -> None:
        """Split at each keyword after which what follows may or may not run."""
        run: list[Node] = []
        for node in nodes:
            if node.type in _WORDS:
                statement.words.append(read_word(text_of(node)))
            elif node.type in _REDIRECTS:
                if self.fill(statement, [node]):
                    raise self.unclear(node.start_byte)
            elif node.type == "then" or node.type in _BRANCHES:
                statement.bodies.append(self.chains(run))
                run = []
                self.bodies(statement, node.children)
            else:
                run.append(node)
        statement.bodies = [body for body in (*statement.bodies, self.chains(run)) if body]

    def fill(self, statement: Statement, nodes: list[Node]) -> list[Statement | str]:
        """Add words and redirections. Returns what the grammar tucked into a here-document's first line."""
        following: list[Statement | str] = []
        words: list[Node] = []
        for index, node in enumerate(nodes):
            if index and not _SPACE.fullmatch(self.source, nodes[index - 1].end_byte, node.start_byte):
                raise self.unclear(nodes[index - 1].start_byte)
            if node.type not in _REDIRECTS:
                if index and not words and not self.follows_space(node):
                    raise self.unclear(node.start_byte)
                words.append(node)
                continue
            self.add_words(statement, words)
            words, parts = [], list(node.children)
            descriptor = text_of(parts.pop(0)) if parts[0].type == "file_descriptor" else ""
            if descriptor and not (descriptor.isdigit() and self.follows_space(node, b";&|(")):
                raise self.unclear(node.start_byte)
            last = statement.words[-1] if statement.words else ()
            numbered = len(last) == 1 and not last[0].quoted and re.fullmatch("[0-9]+", last[0].text)
            if numbered and last[0].kind == "text" and not self.follows_space(node):
                # The grammar takes some descriptors, such as 0, for words.
                if statement.redirections or parts[0].type.startswith("&"):
                    raise self.unclear(node.start_byte)
                descriptor = statement.words.pop()[0].text
            if node.type == "heredoc_redirect":
                following += self.here_document(statement, descriptor, parts)
                continue
            if parts[1:] and not _SPACE.fullmatch(self.source, parts[0].end_byte, parts[1].start_byte):
                raise self.unclear(node.start_byte)
            # The grammar takes every later argument for part of the target.
            first = len(statement.words)
            self.add_words(statement, parts[1:])
            target = () if parts[0].type.endswith("&-") else statement.words.pop(first)
            operator, at = parts[0].type, parts[0].start_byte
            if at in self.documents:
                operator, target = "<<", self.documents[at]
                self.unplaced.discard(at)
            statement.redirections.append(Redirection(operator, descriptor, target))
        self.add_words(statement, words)
        return following

    def add_words(self, statement: Statement, nodes: list[Node]) -> None:
        spans: list[list[int]] = []
        for node in nodes:
            gap = self.source[spans[-1][1] : node.start_byte] if spans else b" "
            if not _SPACE.fullmatch(gap):
                raise self.unclear(spans[-1][0])
            if gap.replace(b"\\\n", b""):
                spans.append([node.start_byte, node.end_byte])
            else:
                spans[-1][1] = node.end_byte
        for start, end in spans:
            source = self.source[start:end].decode()
            if array := re.fullmatch(r"(\w+\+?=)(\(.*\))", source, re.S):
                if re.search(r"[<>]\(|\]=", array[2]):
                    raise self.unclear(start)
                value = Part("expansion", array[2], True, scripts_in(array[2]))
                statement.words.append((Part("text", array[1]), value))
            elif source.startswith("#"):
                raise self.unclear(start)
            else:
                statement.words.append(read_word(source))

    def here_document(
        self, statement: Statement, descriptor: str, nodes: list[Node]
    ) -> list[Statement | str]:
        operator, start, *rest = nodes
        opener = OPENER.match(self.source, operator.start_byte)
        if not opener or opener.end() != start.end_byte or not rest or rest[-1].type != "heredoc_end":
            raise self.unclear(operator.start_byte)
        header = [node for node in rest if node.type not in ("heredoc_body", "heredoc_end", "comment")]
        header_end = (header[-1] if header else start).end_byte
        first_line = self.source[start.end_byte : header_end]
        if b"\n" in first_line.replace(b"\\\n", b"") or self.source[start.end_byte] not in b" \t\n":
            raise self.unclear(operator.start_byte)
        begin = self.source.index(b"\n", header_end) + 1
        target, end = read_document(self.source, operator.start_byte, begin)
        if end != rest[-1].end_byte or self.documents:
            raise misplaced_end(text_of(start))
        statement.redirections.append(Redirection("<<", descriptor, target))
        own = next((i for i, n in enumerate(header) if n.type in {*_OPERATORS, "pipeline"}), len(header))
        following = self.fill(statement, header[:own])
        return following + [item for node in header[own:] for item in self.flatten(node)]


def _regroup(items: list[Statement | str]) -> Chain:
    pipelines = [Pipeline()]
    for item in items:
        if isinstance(item, Statement):
            pipelines[-1].stages.append(item)
        elif item == "!":
            pipelines[-1].negated = not pipelines[-1].negated
        elif item in ("&&", "||"):
            pipelines.append(Pipeline(item))
    return Chain(pipelines)
