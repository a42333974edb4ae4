"""Split a paragraph into sentences, and read the `{...}` marks that end them."""

import re
from dataclasses import dataclass

from codeguard._core.errors import PolicyError, located

_FORMS = "The marks are {#its-id}, {waive: reason}, {shadow} and {title}. Put other braces in `backticks`."
_CLOSERS = "\"'\u201d\u2019\xbb)*_\u300d"
_STOPS = ".!?\u3002\uff01\uff1f\u0964\u061f"
_TOKEN = re.compile(
    r"(?P<code>``.{1,500}?``|`[^`]{1,500}`)"
    # A mark may stand before its sentence's stop.
    rf"|(?P<braces>\{{[^{{}}]*\}})(?=(?P<closing>[{_STOPS}:;]*))"
    r"|(?P<open>\{\s*(?:#|waive|shadow))"
    rf"|(?P<stop>[.!?\u0964\u061f][{_CLOSERS}]{{0,4}}(?=\s)|[\u3002\uff01\uff1f]\u300d?)",
    re.DOTALL,
)
_ABBREVIATION = re.compile(r"\b(?:e\.g|i\.e|z\.B|Mrs?|Ms|Dr|Prof|St|vs|cf|approx|incl|excl|ca|bzw|ggf)$")
_INITIALS = re.compile(r"(?:^|[\s(])(?:[A-Z]|(?:[A-Za-z]\.)+[A-Za-z])$")
# These end a sentence unless a number follows.
_BEFORE_NUMBER = re.compile(
    r"\b(?:nos?|nr|art|sec|fig|para|max|min|rs|abs|p|pp|jan|feb|aug|sept?|oct|nov|dec)$", re.I
)
_NEVER_LAST = re.compile(r"\b(?:e\.g|i\.e|z\.B|Mrs?|vs|cf|approx|incl|excl|ca|bzw|ggf|No|Nr|Art)$")
_MAYBE_END = re.compile(
    rf"(?:[.!?\u2026\u0964\u061f][{_CLOSERS}]{{0,4}}\s+|(?<=[a-z\d]{{2}})[.!?](?=[A-Z][a-z]+ )|\n(?=[A-Z]))"
    r"(?=\W{0,4}(?P<next>\w+))"
)
_RUNS_ON = re.compile(r"(?:[,:(]|\b(?:an?|the|and|or|of|to|in|on|at|by|for|from|with|than|as|is|are))$")
_NUMBERING = re.compile(r"[*_]*[\dIVX.]+")
_NEXT = re.compile(r"\s*(\S?)")


@dataclass
class Piece:
    """A sentence, with the lines that it spans and its marks."""

    text: str
    line: int
    end_line: int
    id: str | None = None
    waiver: str | None = None
    shadow: bool = False
    title: bool = False


def read_pieces(text: str, name: str, line: int, *, whole: bool = False, plain: bool = False) -> list[Piece]:
    """The sentences of `text`, which starts on `line`. With `whole`, only a mark ends one.

    With `plain`, braces are text.
    """
    pieces: list[Piece] = []
    start = 0
    waives = "{waive" in text

    def cut(end: int, resume: int) -> None:
        nonlocal start, line
        raw = text[start:end]
        if words := raw.strip():
            first = line + raw.count("\n", 0, len(raw) - len(raw.lstrip()))
            pieces.append(Piece(words, first, first + words.count("\n")))
        line += text.count("\n", start, resume)
        start = resume

    for token in _TOKEN.finditer(text):
        if token.start() < start or token["code"]:
            continue
        if token["stop"]:
            if not whole and _ends_sentence(text, start, token, waives):
                cut(token.end(), token.end())
        elif not plain and (token["open"] or _is_mark(text, token)):
            cut(token.start(), token.end() + len(token["closing"] or ""))
            with located(f"{name}:{line}"):
                _apply(text, token, pieces)
                if not whole and (pieces[-1].waiver or pieces[-1].shadow):
                    refuse_two_sentences(pieces[-1].text)
    cut(len(text), len(text))
    return pieces


def refuse_two_sentences(text: str) -> None:
    """A mark that lifts a rule may not rest on a guess at where its sentence starts."""
    text = re.sub(r"``.*?``|`[^`]*`", "code", text, flags=re.DOTALL)
    for found in _MAYBE_END.finditer(text):
        before, word = text[max(0, found.start() - 12) : found.start()], found["next"]
        if found[0][0] == "\n":
            harmless: object = _RUNS_ON.search(before.rstrip())
        else:
            shortened = _INITIALS.search(before) or before.endswith("etc")
            harmless = (
                _NEVER_LAST.search(before)
                or _NUMBERING.fullmatch(text[: found.start()])
                or (shortened and word.islower() and not text[0].islower())
            )
        if not harmless:
            raise PolicyError(
                f"a new sentence may start at {word!r}, and this mark would cover both.",
                "If it does, put a blank line before it. If not, take out the stop or line break before it.",
            )


def _next_character(text: str, position: int) -> str:
    found = _NEXT.match(text, position)
    return found[1] if found else ""


def _ends_sentence(text: str, start: int, stop: re.Match[str], waives: bool) -> bool:
    following = _next_character(text, stop.end())
    if stop[0][0] != ".":
        return not following.islower()
    before = text[max(start, stop.start() - 12) : stop.start()]
    if _ABBREVIATION.search(before) or (stop.start() - start < 12 and _NUMBERING.fullmatch(before.strip())):
        return False
    # "U.S. Be" may be one sentence or two. Next to a waiver, guess two, so that it cannot cover too much.
    if _INITIALS.search(before) and (not waives or len(before.strip()) == 1):
        return False
    if text.startswith("\n", stop.end()):
        return not before.endswith("etc") or not following.islower()
    return not following.islower() and not (not following.isalpha() and _BEFORE_NUMBER.search(before))


def _after_stop(text: str, token: re.Match[str]) -> bool:
    return text[max(0, token.start() - 12) : token.start()].rstrip().rstrip(_CLOSERS).endswith((*_STOPS, "}"))


def _is_mark(text: str, token: re.Match[str]) -> bool:
    """Whether these braces are meant as a mark, however badly spelt. `/users/{id}` and JSON are not."""
    inside = token[0][1:-1].strip()
    word, following = re.findall(r"#|[A-Za-z]*", inside)[0].lower(), _next_character(text, token.end())
    if inside == "title" and not following:
        return text[: token.start()].endswith(" ")
    if word in ("#", "waive", "shadow"):
        return True
    if not word or not text[token.start() - 1 : token.start()].isspace():
        return False
    import difflib

    ends_sentence = _after_stop(text, token) and not following.islower()
    return ends_sentence or bool(difflib.get_close_matches(word, ("waive", "shadow"), 1, 0.75))


def _apply(text: str, token: re.Match[str], pieces: list[Piece]) -> None:
    """Give a mark to the last sentence."""
    mark, inside = token[0], " ".join(token[0][1:-1].split())
    if token["open"]:
        raise PolicyError(f"the mark that starts {mark!r} needs a closing brace, and none inside.")
    if not pieces:
        raise PolicyError(f"{mark} follows no sentence.", "Put it at the end of its rule.")
    if _next_character(text, token.end()).islower() and not _after_stop(text, token):
        raise PolicyError(f"{mark} stands inside a sentence.", "Put it at the end.")
    piece = pieces[-1]
    piece.text += token["closing"]
    if found := re.fullmatch(r"#(\w[\w.-]{0,99})", inside):
        if piece.id:
            raise PolicyError("this rule has two ids.", "Keep one.")
        piece.id = found[1]
    elif found := re.fullmatch(r"waive ?(?:: ?(.*))?", inside):
        if not found[1]:
            raise PolicyError("a waiver needs its reason, as in {waive: checked by the bank}.")
        piece.waiver = found[1]
    elif inside in ("shadow", "title"):
        setattr(piece, inside, True)
    else:
        raise PolicyError(f"{mark} is not a mark.", _FORMS)
