from codeguard import Guard, toolbox

POLICY = """Show the state.

```python check
def after(state, context):
    show(state["diff"], state["receipts"])
```
"""


def seen_by_a_rule(before, after, receipts=()):
    """The difference and the receipts that an `after` rule is given."""
    seen = {}

    @toolbox
    def show(diff: list, receipts: list) -> None:
        """Hands them to the test."""
        seen.update(diff=diff, receipts=receipts)

    verdict = Guard(toolboxes=[show]).run(POLICY).verify_state(before, after, receipts)
    assert verdict.allowed, verdict.explain()
    return seen
