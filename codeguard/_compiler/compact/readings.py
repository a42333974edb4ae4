"""Two blind readings of one rule for one tool, and what their agreement settles."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from codeguard._analysis.boundaries import derive
from codeguard._analysis.code import parsed
from codeguard._analysis.mentions import ignored
from codeguard._analysis.probes import Probe
from codeguard._analysis.proofs import Difference
from codeguard._compiler import checks
from codeguard._compiler.compact import doubts, variants
from codeguard._compiler.compact.binding import HISTORY_FUNCTIONS, UnknownName, bind, find, program
from codeguard._compiler.compact.conditions import in_words, refusal, unless
from codeguard._compiler.compact.exemptions import Exemptions
from codeguard._compiler.compact.fields import Field, arguments, facts
from codeguard._compiler.compact.questions import Questions
from codeguard._compiler.comparing import compare_readings
from codeguard._compiler.compilation import Compilation
from codeguard._compiler.writing import Gap
from codeguard._core.rules import Case, Rule

# The odds of a condition in a reading that never wrote it.
_UNWRITTEN = 0.02
# Lines down to these odds are written out: always, while the readings differ, and to meet an example.
_CLOSE, _POSSIBLE, _REMOTE = 0.5, 0.05, 0.0
_MOST_LINES, _MOST_LINES_FOR_EXAMPLES = 7, 20
# A rival stays in doubt from this share of the best one's weight. One that refuses more is heard sooner.
_STRICTER_RIVAL, _LOOSER_RIVAL = 0.1, 0.5
# What is left of the weight of a condition for each part of the sentence that it lacks.
_LACKING = 0.2
_SURE_WAY = 0.8
_UNREAD_HISTORY = "it seems to depend on earlier calls, which its code does not read"


@dataclass(eq=False)
class Candidate:
    """A condition without a plain fault. All lines that decide every call alike count for one."""

    condition: ast.expr
    test: str
    read: Sequence[Field]
    rule: Rule
    trials: Sequence[checks.Trial]
    probes: Sequence[Probe]
    lacks: Sequence[str]
    # In the reading that blocks, and in the one that asserts.
    odds: list[float] = field(default_factory=lambda: [0.0, 0.0])

    @property
    def weight(self) -> float:
        return (self.odds[0] + _UNWRITTEN) * (self.odds[1] + _UNWRITTEN) * _LACKING ** len(self.lacks)


class Readings:
    """Lines are written out, likeliest first, until the readings agree or have nothing more to say.

    The reading that blocks is asked about the whole rule. The one that asserts gets its exceptions apart.
    """

    def __init__(self, build: Compilation, blank: Rule, whole: Questions, exemptions: Exemptions) -> None:
        tool, questions, kind = exemptions.tool, exemptions.questions, exemptions.kind
        self.exemptions = exemptions
        self._build, self._blank, self.tool = build, replace(blank, tools=(tool.name,)), tool
        self._questions, self._kind = questions, kind
        self._fields = [*arguments(tool), *facts(build.shape)]
        self._sides = (whole.block(kind, tool), questions.check(kind, tool))
        self._in_cents = partial(questions.in_cents, kind, tool)
        self._candidates: list[Candidate] = []
        self._by_test: dict[str, Candidate | str] = {}
        self._differences: dict[tuple[str, str], Difference | None] = {}
        # Why the other lines were thrown out, with their odds.
        self.faults: dict[str, float] = {}

    def ranked(self, owed: Sequence[Case] = ()) -> list[Candidate]:
        """The candidates that refuse the `owed` examples and no allowed one, the best first."""
        while True:
            fitting = sorted((c for c in self._candidates if self._fits(c, owed)), key=lambda c: -c.weight)
            if not fitting and all(lines.found for lines in self._sides) and self._mend(owed):
                continue
            side = self._next_side(fitting)
            if side is None:
                return fitting
            line = self._sides[side].take()
            found = self._read(line.text, side)
            if isinstance(found, Candidate):
                found = self._turned(found) if side else found
                found.odds[side] += line.odds
            else:
                self.faults[found] = max(self.faults.get(found, 0.0), line.odds)

    def _turned(self, asserted: Candidate) -> Candidate:
        """The model is apt to assert what it would block. A third question tells if it has done so here."""
        opposite = ast.dump(unless(ast.Constant(True), asserted.condition))
        for blocked in self._candidates:
            if blocked.odds[0] >= 1 and not asserted.odds[0] and ast.dump(blocked.condition) == opposite:
                own, other = (
                    self._questions.breaks(ast.unparse(c.condition), c.read) for c in (blocked, asserted)
                )
                if min(own, 1 - other) >= _SURE_WAY:
                    return blocked
        return asserted

    def _mend(self, owed: Sequence[Case]) -> bool:
        """Whether the best candidate meets the examples with a limit on its other side, or a missing 0."""
        for best in self.first_answers():
            zeros = variants.with_zeros(best.condition, self._fields)
            for condition in (zeros, *variants.other_bounds(best.condition)):
                if found := self._fitting(condition, owed):
                    found.odds = [max(pair) / 2 for pair in zip(found.odds, best.odds, strict=True)]
                    return True
        return False

    def _fitting(self, condition: ast.expr, owed: Sequence[Case]) -> Candidate | None:
        found = self._bound(condition)
        return found if isinstance(found, Candidate) and self._fits(found, owed) else None

    def strike(self, candidate: Candidate, fault: str) -> None:
        self._candidates = [other for other in self._candidates if other is not candidate]
        self._by_test = {
            test: fault if found is candidate else found for test, found in self._by_test.items()
        }
        self.faults = {fault: max(candidate.odds), **self.faults}

    def first_answers(self) -> list[Candidate]:
        """The best candidate, if there is any, whatever the examples say."""
        return sorted(self._candidates, key=lambda candidate: -candidate.weight)[:1]

    def _next_side(self, fitting: Sequence[Candidate]) -> int | None:
        odds = [lines.next_odds for lines in self._sides]
        written = [len(lines.found) for lines in self._sides]
        if 0 in written:
            return written.index(0)
        if not fitting and self._candidates:
            least, most = _REMOTE, _MOST_LINES_FOR_EXAMPLES
        elif fitting and all(fitting[0].odds) and not fitting[0].lacks:
            # A reading that gave way must also be heard on the answer that the other preferred.
            least, most = _CLOSE if min(fitting[0].odds) >= 1 else 2 * _POSSIBLE, _MOST_LINES - 2
        else:
            least, most = _POSSIBLE, _MOST_LINES
        return odds.index(max(odds)) if max(odds) > least and sum(written) < most else None

    def _fits(self, candidate: Candidate, owed: Sequence[Case]) -> bool:
        """An example that is allowed once somebody has agreed says nothing of the condition."""
        return all(
            trial.case not in owed
            if trial.verdict.allowed
            else trial.case.expect != "allow" or trial.case.approved_by or trial.case.confirmed
            for trial in candidate.trials
        )

    def _read(self, line: str, side: int) -> Candidate | str:
        if (condition := refusal(line, asserts=side == 1)) is None:
            return "it wrote no condition that can be read"
        condition = self.exemptions.unapproved(self.exemptions.excepted(condition) if side else condition)
        condition = variants.with_this_call(condition, self.tool.name)
        if any("path_inside" in box.functions for box in self._build.toolboxes):
            condition = variants.with_paths(condition, self._blank.text, self._fields)
        variants.set_units(condition, self._blank.text, self._fields, self._in_cents)
        return self._bound(condition)

    def _bound(self, condition: ast.expr) -> Candidate | str:
        try:
            test, read = bind(condition, self._fields)
        except UnknownName as error:
            return f"it seems to need `{error}`, which is neither an argument nor in the context"
        if test not in self._by_test:
            self._by_test[test] = self._examined(condition, test, read)
        return self._by_test[test]

    def _examined(self, condition: ast.expr, test: str, read: Sequence[Field]) -> Candidate | str:
        build = self._build
        rule = replace(self._blank, code=program({self.tool.name: [(test, "no")]}, "deny"))
        if faults := checks.static_faults(build, rule):
            return faults[0]
        probes = derive(rule, build.shape, build.engine([rule]).run_case)
        for decision, body in (("deny", "pass"), ("allow", 'return deny("no")')):
            if all(probe.decision != decision for probe in probes):
                # The solver finds what no boundary case came upon.
                constant = replace(rule, code=f"def check(action, context, history):\n    {body}\n")
                found = compare_readings(build, rule, constant).differences
                probes += [Probe(each.case, "", "").decided(each.first) for each in found]
        decisions = {probe.decision for probe in probes}
        if "error" in decisions:
            return f"its code crashes: {in_words(condition)}"
        if "deny" not in decisions:
            return f"its code never refuses a call: {in_words(condition)}"
        if "allow" not in decisions and test != "True":
            return f"its code refuses every call: {in_words(condition)}"
        trials = checks.try_examples(build, rule)
        new = Candidate(condition, test, read, rule, trials, probes, self._lacks(rule, condition, read))
        for old in self._candidates:
            if not self.looser(old, new) and not self.looser(new, old):
                fields, known = ({each.name for each in c.read} for c in (new, old))
                if fields < known:  # A field that changes nothing must not make the code look whole.
                    old.lacks = [*old.lacks, *new.lacks]
                elif fields == known and len(new.lacks) < len(old.lacks):
                    vars(old).update(vars(new), odds=old.odds)
                return old
        self._candidates.append(new)
        return new

    def looser(self, first: Candidate, second: Candidate) -> Difference | None:
        """A call that the first allows and the second does not."""
        key = first.test, second.test
        if key not in self._differences:
            cases = [probe.case for probe in (*first.probes, *second.probes)]
            found = compare_readings(self._build, first.rule, second.rule, cases, ["stricter"]).differences
            self._differences[key] = next(iter(found), None)
        return self._differences[key]

    def _lacks(self, rule: Rule, condition: ast.expr, read: Sequence[Field]) -> list[str]:
        mentioned = [word for word in ignored(rule, self._build.shape) if not doubts.is_doer(word, rule.text)]
        guessed = doubts.guessed_values(condition, rule.text, read)
        names = [word for word in mentioned if word[0].isupper() and f'"{word}"' not in rule.text]
        coded = any("pattern" in f.schema or re.search(r"\b(?:code|ISO)", f.note) for f in read)
        if coded and names and len(doubts.guessed_values(condition, rule.text, ())) == len(names):
            guessed, mentioned = [], [word for word in mentioned if word not in names]
        mentioned = [word for word in mentioned if word not in names or doubts.may_be_a_value(word, read)]
        if days := doubts.days_meant(condition, rule.text):
            guessed, mentioned = (
                [w for w in words if w.removesuffix("s") not in days] for words in (guessed, mentioned)
            )
        mentioned += doubts.unread_choices(rule.text, self._fields, read)
        mentioned += doubts.lost_minutes(condition, rule.text)
        return [
            *(f'its text mentions "{word}", which its code does not' for word in dict.fromkeys(mentioned)),
            *(f'its code tests for "{value}", which its text does not mention' for value in guessed),
            *[_UNREAD_HISTORY]
            * (doubts.speaks_of_a_run(rule.text) and "history" not in parsed(rule.code).names),
            *(f"it may have mixed up the facts in `{test}`" for test in doubts.sums(condition, self._fields)),
        ]

    def rivals(self, owed: Sequence[Case]) -> list[Candidate]:
        """The other candidates that nothing has ruled out."""
        best, *others = ranked = self.ranked(owed)
        # A reading's own choice stands if it never wrote the best, or if the two differ only at a limit.
        near = {ast.dump(condition) for condition in variants.other_bounds(best.condition)}
        choices = [max(ranked, key=lambda candidate: candidate.odds[side]) for side in (0, 1)]
        choices = [
            c for side, c in enumerate(choices) if not best.odds[side] or ast.dump(c.condition) in near
        ]
        live = [
            other
            for other in others
            if other in choices
            or other.weight >= best.weight * (_STRICTER_RIVAL if self.looser(best, other) else _LOOSER_RIVAL)
        ]
        # To rule out one that refuses more, both readings must have written the best one first.
        asked, agreed = self._questions, min(best.odds) >= 1
        live = [
            other
            for other in live
            if (self.looser(best, other) and not agreed)
            or self._bounded(other, asked.goes_up, owed) is not best
        ]
        judges = asked.goes_up, lambda limit: doubts.goes_up(asked.quote(limit) or "")
        bounded = [self._bounded(best, judge, owed) for judge in judges]
        # Both readings are apt to list a value too many, and to overlook the "same" of earlier calls.
        text = self._blank.text
        keys = [
            f
            for f in arguments(self.tool)
            if f.name in self.needs() and f.kind == "string" and f not in best.read
        ]
        slips = [variants.for_the_same(best.condition, f) for f in keys if doubts.is_named(f.name, text)]
        slips += [variants.for_any(best.condition, text), variants.with_zeros(best.condition, self._fields)]
        bounded += [self._fitting(c, owed) or best for c in (variants.as_named(best.condition, text), *slips)]
        return [other for other in dict.fromkeys([*bounded, *live]) if other is not best]

    def _bounded(self, found: Candidate, goes_up: Callable[[str], float], owed: Sequence[Case]) -> Candidate:
        return self._fitting(variants.with_bounds(found.condition, self._blank.text, goes_up), owed) or found

    def gaps(self, best: Candidate, *, long: bool) -> list[Gap]:
        """Signs that the rule needs more than this condition, for which there is no other reading.

        A `long` rule easily loses a part, so both readings must have it at once, and any field may be missed.
        """
        gaps = [
            *best.lacks,
            *["it is long, and its readings differ, so a part may be lost"] * (long and min(best.odds) < 1),
        ]
        # What is left when the likeliest lines are thrown out is often only their first half.
        if any(odds > max(best.odds) for odds in self.faults.values()):
            gaps.append("the model's first answer was unusable, so this code may lack a part")
        earlier = any(name.startswith(("earlier_calls", *HISTORY_FUNCTIONS)) for name in self.needs())
        gaps += [_UNREAD_HISTORY] * (earlier and "history" not in parsed(best.rule.code).names)
        wide = long or self.exemptions.tests
        names = [*self.needs(), *(each.name for each in self._fields if wide and not each.is_free_text)]
        for name in names if best.test != "True" else ():
            needed = find(ast.Name(name), self._fields)
            if needed is None or needed in best.read:
                continue
            # The model lists ids and neighbouring fields whether they matter or not.
            if (
                ignored(best.rule, self._build.shape) and not any(f.is_free_text for f in best.read)
                if needed.is_free_text
                else doubts.hints_at(self._blank.text, needed, best.read, self.tool)
            ):
                gaps.append(f"it seems to depend on {needed.name}, which its code does not read")
        alone = not all(any(candidate.odds[side] for candidate in self._candidates) for side in (0, 1))
        pieces = doubts.pieces_of_text(best.condition, self._blank.text, self._fields)
        if spelled := [
            Gap(f"another spelling may get past `{test}`, so it needs a toolbox", None) for test in pieces
        ]:
            return spelled  # No example would settle this, so the rest is beside the point.
        unread = [] if any(f in best.read for f in self.exemptions.approvals) else self.exemptions.approvals
        return [
            *(Gap(f"its code asks for an approval even if {f.name} is set", stops=False) for f in unread),
            *[Gap(f"no second reading confirmed its code for {self.tool.name}", 1)] * alone,
            *map(Gap, gaps),
        ]

    def needs(self) -> list[str]:
        """The fields that a third blind reading lists."""
        return self._questions.fields(self._kind, self.tool)
