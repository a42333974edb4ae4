"""Finds the likeliest lines that a grammar allows, from a model's next-token probabilities.

The model is asked only where the grammar leaves a choice, so it can name nothing that does not exist,
and every line comes with a probability.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

# The probabilities of the tokens that may follow a start of the line.
Predict = Callable[[str], Mapping[str, float]]

_LONGEST_TEXT = 60
_NEGLIGIBLE = 0.002


@dataclass(frozen=True)
class Choice:
    """One of these pieces of text, then the step that its function returns."""

    options: Mapping[str, Callable[[], "Step"]]


@dataclass(frozen=True)
class Text:
    """Any text up to a closing quote, which is left for the next step."""

    then: Callable[[str], "Step"]
    written: str = ""


@dataclass(frozen=True)
class Done:
    value: Any


Step = Choice | Text | Done
# What is left of a chosen piece and what follows it; or a step that reads characters itself.
_Thread = tuple[str, Callable[[], Step]] | Text | Done


@dataclass(frozen=True)
class Line:
    """The start of a line, with each way in which the grammar lets it go on."""

    text: str
    probability: float
    threads: tuple[_Thread, ...] = field(repr=False, compare=False)

    @property
    def done(self) -> Done | None:
        return next((thread for thread in self.threads if isinstance(thread, Done)), None)


def search(
    predict: Predict,
    grammar: Step,
    *,
    questions: int,
    floor: float,
    odds: Callable[[Any], float] = lambda _: 1,
) -> list[tuple[Any, Line]]:
    """Whole lines, each after its value, likeliest first.

    The likeliest is always finished. Other starts are followed while `questions` last, if they are at
    least `floor` times as likely as the best line, once that is discounted by the `odds` of its value.
    """
    order = itertools.count()
    waiting = [(-1.0, next(order), _forced(Line("", 1.0, _enter(grammar))))]
    found: list[tuple[Any, Line]] = []
    best = 0.0
    while waiting:
        line = heapq.heappop(waiting)[2]
        if not line.done and (line.probability < floor * best or questions <= 0):
            continue
        while not line.done:
            questions -= 1
            following = _branches(predict, line)
            if not following:
                break
            line = following[0]
            for other in following[1:]:
                heapq.heappush(waiting, (-other.probability, next(order), other))
        else:
            found.append((line.done.value, line))
            best = max(best, line.probability * odds(line.done.value))
    return sorted(found, key=lambda pair: -pair[1].probability)


def _branches(predict: Predict, line: Line) -> list[Line]:
    allowed = [
        (token, chance, threads)
        for token, chance in predict(line.text).items()
        if token and (threads := _read(line.threads, token))
    ]
    total = sum(chance for _, chance, _ in allowed)
    merged: dict[str, Line] = {}
    for token, chance, threads in allowed:
        if total and chance / total >= _NEGLIGIBLE:
            longer = _forced(Line(line.text + token, 0.0, threads))
            before = merged[longer.text].probability if longer.text in merged else 0.0
            probability = before + line.probability * chance / total
            merged[longer.text] = Line(longer.text, probability, longer.threads)
    return sorted(merged.values(), key=lambda line: -line.probability)


def _enter(step: Step) -> tuple[_Thread, ...]:
    if not isinstance(step, Choice):
        return (step,)
    return tuple(
        thread
        for piece, then in step.options.items()
        for thread in ([(piece, then)] if piece else _enter(then()))
    )


def _read(threads: tuple[_Thread, ...], text: str) -> tuple[_Thread, ...]:
    for character in text:
        threads = tuple(after for thread in threads for after in _advance(thread, character))
    return threads


def _advance(thread: _Thread, character: str) -> Iterator[_Thread]:
    if isinstance(thread, Done):
        yield thread
    elif isinstance(thread, Text):
        if character == '"':
            if thread.written.strip():
                yield from _read(_enter(thread.then(thread.written)), character)
        elif character.isprintable() and character not in "\\\ufffd" and len(thread.written) < _LONGEST_TEXT:
            yield Text(thread.then, thread.written + character)
    elif thread[0][0] == character:
        yield from [(thread[0][1:], thread[1])] if len(thread[0]) > 1 else _enter(thread[1]())


def _forced(line: Line) -> Line:
    """Add the text that every way on shares, stopping where any tokenizer would end a token."""
    text, threads = line.text, line.threads
    while threads:
        coming = {thread[0][0] if isinstance(thread, tuple) else "" for thread in threads}
        word_ends = text[-1:].isalnum() and not any(c.isalpha() or not c for c in coming)
        if word_ends or coming == {" "} or text.endswith((' "', '["', '("')) or coming == {""}:
            line = Line(text, line.probability, threads)
        if len(coming) > 1 or "" in coming:
            break
        character = coming.pop()
        text, threads = text + character, _read(threads, character)
    return line
