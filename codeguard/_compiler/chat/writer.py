"""The conversation in which a large model writes one rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from codeguard._compiler import checks
from codeguard._compiler.prompting import render
from codeguard._compiler.replies import Answer, read_answer, read_tools
from codeguard._compiler.writing import Draft, Writer
from codeguard._core.rules import PARAMETERS, Rule

_SHOWN_EXAMPLES = 6


@dataclass
class ChatWriter(Writer):
    _messages: list[dict[str, str]] = field(default_factory=list)
    # What the model has said so far, so that a repair need only give the code.
    _said: Answer = field(default_factory=lambda: Answer("", "", {}))

    def write(self) -> None:
        super().write()
        whole = replace(self.job, toolboxes=None, needs=None)
        if self.unenforceable and self.build.shown([self.job]) != self.build.shown([whole]):
            # What it lacked may be among what it was not shown.
            self.job, self.unenforceable, self._messages = whole, "", []
            self._repair("faults", (), ())

    def _take_over(self, earlier: Rule) -> list[str]:
        headers = {name: earlier.checks.get(name, "") for name in ("unchecked", "missing")}
        self._said = Answer(earlier.code, earlier.plan, headers)
        return super()._take_over(earlier)

    def _draft(self, kind: str, points: Sequence[str]) -> Draft | None:
        if not self._messages:
            earlier = f"Plan: {self._said.plan}\n```python\n{self._said.code}```"
            self._messages = self._opening() + [{"role": "assistant", "content": earlier}] * bool(points)
        if points:
            self._messages += render("repair", kind=kind, points=points)
        reply = self.build.model.ask(self._messages)
        self._messages.append({"role": "assistant", "content": reply})
        answer = read_answer(reply)
        if not answer.code and answer.said("not enforceable"):
            self.unenforceable = answer.said("not enforceable")
            return None
        # Words around code are chat unless they are marked as a plan, or there is no plan yet.
        plan = answer.plan if "plan" in answer.headers else self._said.plan or self.job.plan or answer.plan
        self._said = said = Answer(answer.code, plan, self._said.headers | answer.headers)
        tools, faults = read_tools(said.names("tools"), self.build.shape)
        if faults and self.job.advice:
            tools, faults = tuple(said.names("tools")), []
        if faults and said.code:
            del said.headers["tools"]
        rule = replace(self.blank(), code=said.code, plan=plan, checks={"missing": said.said("missing")})
        rule = replace(rule, tools=tools if said.said("tools") else self.job.tools)
        return Draft(rule, faults, said.said("unchecked"))

    def _opening(self) -> list[dict[str, str]]:
        build, job = self.build, self.job
        toolboxes, tools = build.shown([job])
        probe = replace(self.blank(), tools=job.tools)
        moments = [job.moment] if job.moment else list(PARAMETERS)
        cases = [
            c for c in build.examples if any(checks.reaches(replace(probe, moment=m), c) for m in moments)
        ]
        return render(
            "code",
            job=build.view(job),
            shape=build.shape,
            on_state=job.moment == "after" or (not job.moment and build.shape.state),
            toolboxes=toolboxes,
            tools=tools,
            examples=build.precedents(probe.text, build.offered(job)),
            cases=[f"{case.expect}: {checks.shown(case)}" for case in cases[:_SHOWN_EXAMPLES]],
        )
