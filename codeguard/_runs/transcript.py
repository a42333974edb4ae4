"""Frameworks show the whole conversation each time. This finds what is new in it."""

from collections.abc import Sequence

from codeguard._runs.stream import Stream

Turn = tuple[str, str]


def new_turns(stream: Stream, turns: Sequence[Turn]) -> Sequence[Turn]:
    known = [(message.role, message.text) for message in stream.history.messages]
    shown = [turn for turn in turns if turn[1].strip() and turn[1].strip() not in stream.guidance]
    return shown[_known_up_to(known, shown) :]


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
