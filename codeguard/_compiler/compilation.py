"""What the steps of one compile share."""

import re
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

from codeguard._analysis.probes import inputs, tool_of
from codeguard._core.rules import ANY_TOOL, Case, Moment, Rule, Sentence, Shape, Usage
from codeguard._core.toolbox import LOOKUPS, Toolbox
from codeguard._policy import Policy
from codeguard._runtime import Engine, Isolation

if TYPE_CHECKING:
    from codeguard._compiler.memory import Example, Memory
    from codeguard._models import Model

Item = TypeVar("Item")
Result = TypeVar("Result")

UNCONFIRMED = "no second reading confirmed that it is background"


@dataclass(frozen=True)
class Job:
    """A rule that is yet to be written. None stands for "any" or "all"."""

    sentences: tuple[Sentence, ...]
    # Definitions and the like, which the rule needs but does not enforce.
    uses: tuple[Sentence, ...] = ()
    moment: Moment | None = None
    tools: tuple[str, ...] | None = None
    toolboxes: tuple[str, ...] | None = None
    plan: str = ""
    # The rule that an earlier compile made of the same sentences.
    earlier: Rule | None = None
    # The standard functions and the lookups that it calls, and the tools whose earlier calls it reads.
    needs: tuple[str, ...] | None = None

    @property
    def indexes(self) -> tuple[int, ...]:
        return tuple(sentence.index for sentence in self.sentences)

    @property
    def advice(self) -> bool:
        return all(sentence.advice for sentence in self.sentences)


@dataclass
class Outline:
    """The mappings go from a sentence's index to a reason."""

    jobs: list[Job] = field(default_factory=list)
    background: dict[int, str] = field(default_factory=dict)
    unenforceable: dict[int, str] = field(default_factory=dict)
    failed: dict[int, str] = field(default_factory=dict)
    # Sentences that demand something, but of none of an inferred shape's tools.
    elsewhere: set[int] = field(default_factory=set)

    def covered(self) -> set[int]:
        return {index for job in self.jobs for index in job.indexes}


@dataclass(frozen=True)
class Compilation:
    policy: Policy
    shape: Shape
    model: "Model"
    toolboxes: Sequence[Toolbox]
    memory: "Memory | None" = None
    neighbours: int = 3
    progress: Callable[[str], None] | None = None
    # The moment of every rule, where the caller knows it.
    moment: Moment | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _start: Usage = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_start", self.model.usage)

    def say(self, message: str) -> None:
        if self.progress:
            with self._lock:
                spent = self.spent()
                tokens = spent.input_tokens + spent.output_tokens
                self.progress(message + (f" [calls {spent.calls}, tokens {tokens:,}]" if tokens else ""))

    @cached_property
    def open_sentences(self) -> tuple[Sentence, ...]:
        """Those that the model has to account for."""
        return tuple(s for s in self.policy.sentences if s.kind != "heading" and not s.pin and not s.waiver)

    @cached_property
    def open_headings(self) -> tuple[Sentence, ...]:
        """Those that may hold a demand of the owner's."""
        headings = (s for s in self.policy.sentences if s.kind == "heading")
        return tuple(s for s in headings if not s.waiver and not s.title)

    @cached_property
    def functions(self) -> frozenset[str]:
        return frozenset(name for box in self.toolboxes for name in box.functions)

    @cached_property
    def examples(self) -> tuple[Case, ...]:
        """The owner's examples. A shape that was read from a call answers only for calls that fit it."""
        if not self.shape.inferred or not self.open_sentences:
            return self.policy.examples
        fields = {tool.name: tool.parameters.get("properties", {}).keys() for tool in self.shape.tools}

        def fits(case: Case) -> bool:
            name = tool_of(case) or ANY_TOOL
            action = inputs(case)["action"]
            given = action.get("args", ()) if isinstance(action, dict) else ()
            return name in fields and all(key in fields[name] for key in given if str(key).isidentifier())

        return tuple(case for case in self.policy.examples if case.moment != "check" or fits(case))

    def text(self, job: Job) -> str:
        """The job's sentences verbatim, after the list introductions that they stand under."""
        sentences = self.policy.sentences
        above = {index for s in job.sentences for index in s.under if sentences[index].kind != "heading"}
        parts = [sentences[index] for index in sorted({*job.indexes, *above})]
        joints = ["", *(" " if a.block == b.block else "\n" for a, b in pairwise(parts))]
        return "".join(joint + part.text for joint, part in zip(joints, parts, strict=True))

    def blank(self, job: Job, rule_id: str) -> Rule:
        """The job's rule without its code."""
        first = job.sentences[0]
        rule = Rule(rule_id, self.text(job), "", sentences=job.indexes, line=first.line, shadow=first.shadow)
        return replace(rule, model=self.model.name)

    def view(self, job: Job) -> dict[str, object]:
        """The job as the prompts show it."""
        above = sorted({index for sentence in job.sentences for index in sentence.under})
        headings = [s.text for index in above if (s := self.policy.sentences[index]).kind == "heading"]
        uses = [" ".join(filter(None, [s.label, self.text(Job((s,)))])) for s in job.uses]
        return {**vars(job), "advice": job.advice, "text": self.text(job), "headings": headings, "uses": uses}

    def offered(self, job: Job) -> list[Toolbox]:
        wanted = job.toolboxes
        always = {"core", LOOKUPS, "coding", {"finish": "history", "after": "state"}.get(job.moment or "")}
        return [
            box
            for box in self.toolboxes
            if wanted is None or box.name in (*wanted, *always) or box.functions.keys() & (job.needs or ())
        ]

    def shown(self, jobs: Sequence[Job]) -> tuple[list[Toolbox], set[str] | None]:
        """The toolboxes for the jobs' prompt, and the tools that it gives in full (None for all).

        A toolbox that the policy names is one vocabulary, and is shown whole. Lookups are shown as tools.
        """
        offered = {box.name for job in jobs for box in self.offered(job)} - {LOOKUPS}
        boxes = [box for box in self.toolboxes if box.name in offered]
        own = {name for job in jobs for name in job.tools or ()}
        everywhere = any(job.tools is None for job in jobs)
        if any(job.needs is None for job in jobs):
            return boxes, None if everywhere or "history" in offered else {*own, *self.shape.lookups}
        needs = {name for job in jobs for name in job.needs or ()}
        boxes = [_cut(box, needs) if box.name in ("core", "history") else box for box in boxes]
        return [box for box in boxes if box.members], None if everywhere else own | needs

    def precedents(self, text: str, toolboxes: Iterable[Toolbox]) -> "Sequence[Example]":
        if self.memory is None:
            return ()
        with self._lock:
            return self.memory.nearest(text, self.neighbours, [box.name for box in toolboxes])

    def engine(self, rules: Sequence[Rule]) -> Engine:
        """Code that a model wrote runs in the worker process. Shadow and flags change nothing here."""
        isolation: Isolation = "process" if any(rule.model != "pinned" for rule in rules) else "none"
        plain = [replace(rule, shadow=False, flags=(), other_readings=()) for rule in rules]
        return Engine(plain, self.shape, self.toolboxes, self.policy, isolation, made_up=True)

    def spent(self) -> Usage:
        """What the model has used in this compile."""
        before, now = self._start, self.model.usage
        cost = None if now.cost is None or before.cost is None else now.cost - before.cost
        counts = (getattr(now, n) - getattr(before, n) for n in ("calls", "input_tokens", "output_tokens"))
        calls, read, written = counts
        seconds, sent = now.seconds - before.seconds, now.characters - before.characters
        return Usage(calls, read, written, cost if calls else 0.0, seconds, sent)

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Do the work for every item, as many at once as the model takes."""
        if self.model.concurrency < 2 or len(items) < 2:
            return [work(item) for item in items]
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(self.model.concurrency, "codeguard-compile")
        try:
            return list(pool.map(work, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def introduces(sentence: Sentence) -> bool:
    return sentence.text.rstrip("*_").endswith((":", "\uff1a"))


def _cut(box: Toolbox, needs: set[str]) -> Toolbox:
    """Only the functions that are needed, and those that their descriptions refer to."""
    docs = " ".join(function.doc for name, function in box.functions.items() if name in needs)
    names = {*needs, *re.findall(r"\w+", docs)}
    return replace(box, members=tuple(member for member in box.members if member.__name__ in names))
