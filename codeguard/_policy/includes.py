"""`include:` joins other policy files and packs to a policy, and lets it overrule their rules by id."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from codeguard._core.errors import PolicyError, located
from codeguard._core.limits import POLICY_BYTES
from codeguard._core.rules import Sentence
from codeguard._files.fields import read_fields, several
from codeguard._files.installed import declared, targets_of
from codeguard._files.text import did_you_mean, read_text
from codeguard._policy import front_matter
from codeguard._policy.sentences import read_sentences
from codeguard._policy.tools import parse_tools

_PACKS = "codeguard.packs"
_FIELDS = {"path": str, "pack": str, "advice": bool, "settings": dict, "waive": dict, "replace": list[str]}
_FORM = "An entry is a file, `pack:NAME`, or like {pack: NAME, waive: {rule-id: reason}, replace: [rule-id]}."

# A policy's front matter by key, with its `sentences`, its `text` and the `files` that were read.
Document = dict[str, Any]
_LISTS = ("examples", "lookups", "fixtures", "accepted", "files")
_SCHEMAS = ("context_schema", "state_schema")
_EMPTY: Document = dict.fromkeys((*_LISTS, "tools", "toolboxes"), ()) | dict.fromkeys(_SCHEMAS)
_EMPTY |= {"other_tools": None, "shadow": False}
# The options that each file was included with, or None if one that includes it may lift its rules.
_Seen = dict[str, dict[str, Any] | None]


def read_document(
    text: str, name: str, path: Path | None, given: Mapping[str, Any], seen: _Seen, above: tuple[str, ...]
) -> Document:
    """A policy with all that it includes, its own sentences first. `above` are the files that include it."""
    parts = front_matter.split(text, name)
    files = [path] if path else []
    document = _EMPTY | front_matter.read_settings(parts, name, given, files)
    sentences = read_sentences(parts.body, name, "".join(parts[:3]).count("\n") + 1)
    document |= {"text": parts.body, "files": list(files), "sentences": sentences}
    document["toolboxes"] = several(document["toolboxes"])
    # A policy that lists no tools leaves it to those that do whether others are allowed.
    inherits = not (document["tools"] or document["other_tools"])
    above = (*above, os.path.realpath(path) if path else "")
    for source, where in document.pop("include", ()):
        with located(where):
            entry = _entry(source)
            pack = entry.pop("pack", None)
            file = _pack(pack) if pack else front_matter.named_file(entry.pop("path"), files)
            label = f"pack:{pack}" if pack else os.path.normpath(file)
            if not (other := _included(entry, file, label, seen, above)):
                continue
            if not pack and not file.parent.samefile(files[0].parent):
                _refuse_paths(other, entry.get("settings", {}), file)
            toolboxes = _with_settings(other["toolboxes"], entry.get("settings", {}))
            other["toolboxes"] = [_anchored(spec, file.parent) for spec in toolboxes]
            other["sentences"] = _overruled(other["sentences"], entry, sentences)
        with located(f"{where}: {label}"):
            _join(document, other)
        if inherits and other["tools"] and document["other_tools"] != "deny":
            document["other_tools"] = other["other_tools"] or "deny"
    return document


def _entry(source: Any) -> dict[str, Any]:
    given = {"path": os.fspath(source)} if isinstance(source, str | os.PathLike) else source
    entry = read_fields(given, "an include", _FIELDS, _FORM)
    if entry.get("path", "").startswith("pack:") and "pack" not in entry:
        entry["pack"] = entry.pop("path").removeprefix("pack:").strip()
    if bool(entry.get("path")) == bool(entry.get("pack")) or (entry.get("pack") and entry.get("advice")):
        raise PolicyError(f"{source!r:.60} cannot be included.", _FORM)
    return entry


def _pack(name: str) -> Path:
    """A pack is a package that holds `policy.md`."""
    from importlib.util import find_spec

    packages = [target.rstrip(":") for target in targets_of(name, _PACKS)]
    if not packages:
        raise PolicyError(f"there is no pack {name!r}.", did_you_mean(name, dict(declared(_PACKS))))
    if packages[1:]:
        raise PolicyError(f"{' and '.join(packages)} are both the pack {name!r}.", "Uninstall one.")
    try:
        folders = getattr(find_spec(packages[0]), "submodule_search_locations", None) or ()
        return next(file for folder in folders if (file := Path(folder, "policy.md")).is_file())
    except (ImportError, StopIteration):
        raise PolicyError(f"{packages[0]} has no policy.md.", "Install the pack again.") from None


def _included(
    entry: dict[str, Any], file: Path, name: str, seen: _Seen, above: tuple[str, ...]
) -> Document | None:
    """The file's document, unless it is included already."""
    if (real := os.path.realpath(file)) in above:
        cycle = " -> ".join(os.path.basename(each) for each in (*above[above.index(real) :], real))
        raise PolicyError(f"these files include each other: {cycle}.", "Remove one `include`.")
    if real in seen:
        if seen[real] != entry:
            raise PolicyError(f"{file} is already included, with other options.", "Keep one.")
        return None
    seen[real] = entry
    before, text, advice = set(seen), read_text(file, POLICY_BYTES), entry.get("advice", False)
    if advice:
        other: Document = _EMPTY | {"sentences": read_sentences(text, name, plain=True), "files": [file]}
    else:
        other = read_document(text, name, file, {}, seen, above)
    if lifts := entry or other["shadow"]:
        # What one file lifts, another that includes the same rules must not lose unawares.
        seen |= dict.fromkeys(seen.keys() - before)
    other["sentences"] = [
        replace(s, source=s.source or name, shadow=s.shadow or other["shadow"], advice=s.advice or advice)
        for s in other["sentences"]
    ]
    # Only a refusal is sure to stand beside more rules, and only while no rule is lifted.
    stands = not (lifts or name.startswith("pack:"))
    other["examples"] = [case for case in other["examples"] if stands and case.expect == "deny"]
    return other


def _settings(specs: list[Any]) -> dict[tuple[str, str], Any]:
    """Each setting by its toolbox and its name."""
    named = [pair for spec in specs if isinstance(spec, Mapping) for pair in spec.items()]
    return {(box, key): each[key] for box, each in named if isinstance(each, Mapping) for key in each}


def _refuse_paths(other: Document, given: Mapping[str, Any], file: Path) -> None:
    """Toolboxes read paths from the outermost policy's folder, so one written elsewhere would miss."""
    for (box, key), value in _settings(other["toolboxes"]).items():
        texts = [item for item in several(value) if isinstance(item, str)]
        if key not in (given.get(box) or ()) and not all(text.startswith(("/", "~")) for text in texts):
            raise PolicyError(
                f"{file} is in another folder, so its setting `{key}` of `{box}` may mean another path.",
                "Give it under this entry's `settings`.",
            )


def _anchored(spec: Any, folder: Path) -> Any:
    """A toolbox's file lies beside the policy that names it."""
    if isinstance(spec, Mapping):
        return {_anchored(name, folder): settings for name, settings in spec.items()}
    return str(folder.absolute() / spec) if isinstance(spec, str) and ".py:" in spec else spec


def _with_settings(specs: list[Any], given: Mapping[str, Any]) -> list[Any]:
    names = [name for spec in specs for name in (spec if isinstance(spec, Mapping) else [str(spec)])]
    for box, settings in given.items():
        if box not in names or not isinstance(settings, Mapping):
            raise PolicyError(
                "`settings` is like {TOOLBOX: {setting: value}}, for a toolbox of the included policy.",
                did_you_mean(box, names),
            )
    return [*specs, dict(given)] if given else specs


def _overruled(
    sentences: list[Sentence], entry: Mapping[str, Any], own: tuple[Sentence, ...]
) -> list[Sentence]:
    reasons = dict(entry.get("waive", {}))
    replaced = entry.get("replace", ())
    for name in replaced:
        if name not in [s.id for s in own if not s.waiver]:
            raise PolicyError(f"nothing replaces {name!r}.", f"End a rule here with {{#{name}}}.")
        reasons[name] = "replaced by the including policy's own rule"
    ids = dict.fromkeys(s.id for s in sentences if s.id)
    for name, reason in reasons.items():
        if name not in ids:
            raise PolicyError(f"the included policy has no rule {name!r}.", did_you_mean(name, ids))
        if not isinstance(reason, str) or not reason.strip():
            raise PolicyError(f"a waiver needs its reason, as in {{{name}: checked by the bank}}.")
    result = []
    for s in sentences:
        if covering := [reasons[sentences[i].id] for i in (*s.under, s.index) if sentences[i].id in reasons]:
            s = replace(s, waiver=covering[-1], pin=None, id=None if s.id in replaced else s.id)
        result.append(s)
    return result


def _join(document: Document, other: Document) -> None:
    """Add an included policy. Where the two disagree, neither wins in silence."""
    own = document["sentences"]
    taken = {s.id for s in own if s.id}
    if twin := next((s for s in other["sentences"] if s.id in taken), None):
        cause = f"the id {twin.id!r} on its line {twin.line} is taken."
        raise PolicyError(cause, "Rename yours, or list it under `replace`.")
    first, block = len(own), max((s.block for s in own), default=0) + 1
    document["sentences"] = own + tuple(
        replace(s, index=first + s.index, block=block + s.block, under=tuple(first + i for i in s.under))
        for s in other["sentences"]
    )
    ours = _settings(document["toolboxes"])
    for (box, key), value in _settings(other["toolboxes"]).items():
        if ours.get((box, key), value) != value:
            raise PolicyError(f"it also sets `{key}` of `{box}`.", "Give it once, under `settings` here.")
    document["tools"] = parse_tools([*document["tools"], *other["tools"]], "")
    document["toolboxes"] = [*other["toolboxes"], *document["toolboxes"]]
    document |= {key: _both(document[key] or other[key], other[key], key) for key in _SCHEMAS if other[key]}
    document |= {key: [*document[key], *other[key]] for key in _LISTS}


def _both(own: Mapping[str, Any], other: Mapping[str, Any], key: str) -> dict[str, Any]:
    for name, field in other["properties"].items():
        if own["properties"].get(name, field) != field:
            raise PolicyError(f"its `{key}` declares {name!r} differently.", "Make them agree, or keep one.")
    required = list(dict.fromkeys([*own.get("required", ()), *other.get("required", ())]))
    return {**other, **own, "properties": own["properties"] | other["properties"], "required": required}
