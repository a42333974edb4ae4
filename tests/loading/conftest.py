import re
import threading

import pytest
from rules import check_code


class Writer:
    """A model that caps the first numeric field that it is shown at 500, and reads the rule so again."""

    def __init__(self):
        self.prompts, self.programs, self.fault = [], 0, None
        self.proceed = threading.Event()
        self.proceed.set()

    def __call__(self, messages):
        prompt = "\n".join(message["content"] for message in messages)
        self.prompts.append(prompt)
        self.proceed.wait()
        if self.fault:
            raise self.fault
        writes = "You write one rule's function" in prompt
        if not writes and "You are the second reader" not in prompt:
            return "Deny above 500."
        self.programs += writes
        shown = re.findall(r"^ +(\w+)\??: number", prompt, re.MULTILINE)
        if not shown:
            return "Not enforceable: needs an amount."
        place = "context" if shown[-1] == "spent" else "action.args"
        body = f"if {place}['{shown[-1]}'] > 500:\n    return deny('over')"
        return f"Plan: Deny above 500.\n```python\n{check_code(body)}\n```"


@pytest.fixture
def writer():
    return Writer()
