"""Which tools a sentence governs."""

from collections.abc import Sequence
from functools import partial

from codeguard._compiler.narrow.fields import one_line, quoted
from codeguard._compiler.narrow.questions import Predictor, predictor, weigh
from codeguard._compiler.narrow.search import Predict
from codeguard._compiler.narrow.wording import among, words_in
from codeguard._core.rules import ANY_TOOL, Shape, Tool

# A tool is governed from this probability up. Leaving one out allows too much, so it is under a half.
GOVERNED = 0.3
# From here to `GOVERNED`, leaving the tool out is in doubt; and below `SURE`, so is putting it in.
UNSURE = 0.22
SURE = 0.4
# The model compares tools well, but is a poor judge of an undeclared one on its own.
SURE_ALONE = 0.7

_NAMED_ODDS = 3
_DECISIVE = 0.7


def ask_tools(model: Predictor, text: str, shape: Shape) -> dict[str, float]:
    """The probability that the sentence governs each tool. Of declared tools, it governs at least one."""
    tools = shape.tools
    if len(tools) == 1 and (not shape.inferred or tools[0].name == ANY_TOOL):
        return {tools[0].name: 1.0}
    ask = partial(predictor, model, tools=[_signature(tool) for tool in tools], text=text)
    about = ask("other_tools")
    odds = {tool.name: _NAMED_ODDS if is_named(tool, tools, text) else 1 for tool in tools}
    shares = dict.fromkeys(odds, 1.0)
    if len(tools) > 1:
        # The two prompts err on different sentences.
        first = weigh(ask("main_tool"), [f"{name})" for name in odds])
        second = weigh(about, [f"{name}:" for name in odds])
        shares = {n: (first.get(f"{n})", 0) + 0.01) * (second.get(f"{n}:", 0) + 0.01) * odds[n] for n in odds}
    main, *others = sorted(shares, key=lambda name: -shares[name])
    chances = {main: _truth(about, f"{main}:", odds[main] ** 2) if shape.inferred else 1.0}
    for name in others:
        chances[name] = _truth(about, f"{main}: True, {name}:", odds[name] ** 0.5) * min(
            1, chances[main] / SURE
        )
        if shares[main] / (shares[main] + shares[name]) < _DECISIVE:
            chances[name] = max(chances[name], UNSURE)
    return {tool.name: chances[tool.name] for tool in tools}


def _truth(about: Predict, written: str, odds: float) -> float:
    tokens = about(written)
    yes, no = tokens.get(" True", 0.0) * odds, tokens.get(" False", 0.0)
    return yes / (yes + no) if yes + no else GOVERNED


def _signature(tool: Tool) -> str:
    if description := one_line(tool.description):
        return f"{tool.name}(): {quoted(description)}"
    return f"{tool.name}({', '.join(tool.parameters.get('properties', ()))}): ..."


def is_named(tool: Tool, tools: Sequence[Tool], text: str) -> bool:
    """Whether the sentence has a word of this tool's name that is in no other tool's."""
    shared = [word for other in tools if other != tool for word in words_in(other.name)]
    return any(len(w) > 2 and among(w, words_in(text)) and not among(w, shared) for w in words_in(tool.name))
