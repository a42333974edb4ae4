"""Frameworks show the whole conversation each time. This records only what is new in it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from codeguard._runs import Run

Turn = tuple[str, str]


def add_new_turns(run: Run, turns: Sequence[Turn]) -> None:
    with run._books.current() as journal:
        known = [(message.role, message.text) for message in journal.history.messages]
        shown = [turn for turn in turns if turn[1].strip() and turn[1].strip() not in journal.guidance]
    for role, text in shown[_known_up_to(known, shown) :]:
        run.message(role, text)


def _known_up_to(known: Sequence[Turn], shown: Sequence[Turn]) -> int:
    """Where the recorded turns end among those shown, whose start may have been trimmed or summarised.

    Of equal matches the latest wins: an old "yes" that was recorded again could confirm a new action.
    """
    best = end_of_best = 0
    for end in range(len(shown), 0, -1):
        most = min(end, len(known))
        if most <= best:
            break
        length = next((n for n in range(most) if shown[end - 1 - n] != known[-1 - n]), most)
        if length > best:
            best, end_of_best = length, end
    if best == 0:
        # The latest turns were rewritten or taken back, so go by the last one that is still there.
        replies = {turn for turn in known if turn[0] == "assistant"}
        return next((end for end in range(len(shown), 0, -1) if shown[end - 1] in replies), 0)
    return end_of_best


def forget_guidance(run: Run) -> None:
    """Give the next turn its full number of tries, as a clean `finish` does."""
    with run._books.current() as journal:
        if journal.guided:
            run._books.write({"event": "ended", "failed": False})


def turns_of(messages: Iterable[Any]) -> list[Turn]:
    """What the user and the assistant said, in OpenAI's or Anthropic's messages."""
    from codeguard._core.results import text_of as _text
    from codeguard._files.trajectories import _mapping

    entries = (entry for entry in map(_mapping, messages) if isinstance(entry, Mapping))
    return [(e["role"], _text(e.get("content"))) for e in entries if e.get("role") in ("user", "assistant")]
