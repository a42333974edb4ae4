"""A stand-in for the embedded model, whose odds for each line are scripted."""

import re
from collections import Counter

from codeguard._models import Token
from codeguard._models.local import LocalModel

WORD = re.compile(r"(?s) ?(?:\w+|[<>=!]+|.)")


class Leaning(LocalModel):
    """Leans towards scripted lines: {text in the rule: {whole line: probability}}. The kind is "limit"."""

    def __init__(self, script):
        super().__init__()
        self.script, self.prompts = script, []

    def line(self, prefix, text, max_tokens):
        self.prompts.append(text)
        rule, written = text.rpartition("Rule: ")[2].partition("\n")[0], text.rpartition("\n")[2]
        if "\nAction: " in text:
            written = "Covers " + re.findall(r"\((\w+)\)", text)[-1]
        elif "\nCase: " in text:
            written = f"With {text.rpartition('Case: ')[2].strip()}:"
        elif text.endswith('": x'):
            rule, written = self.rule, "Bound: x"
        elif "in cents" in text:
            written = f"Unit of {written.partition(':')[0]}:"
        elif "given an approval" in prefix:
            written = "Approval:"
        elif text.endswith(" ->"):
            rule, written = text, "Kind:"
        written = re.sub(r"^(Is \w+) .*\?", r"\1?", written)
        self.rule, lines = rule, {"Kind: restricts": 1e-6}
        for key, own in self.script.items():
            lines |= own if key in rule else {}
        tokens = []
        while len(tokens) < max_tokens and not written.endswith("\n"):
            chances, done = Counter(), WORD.findall(written)
            for line, chance in lines.items():
                words = WORD.findall(f"{line}\n")
                if words[: len(done)] == done:
                    chances[words[len(done)]] += chance
            chances = chances or Counter("\n")
            tokens.append(
                Token(max(chances, key=chances.get), {t: c / chances.total() for t, c in chances.items()})
            )
            written += tokens[-1].text
        return tokens
