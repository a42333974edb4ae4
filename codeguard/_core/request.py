"""All that one judgement rests on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from codeguard._core.action import Action
from codeguard._core.errors import MalformedError
from codeguard._core.rules import Moment
from codeguard._core.validation import Mismatch


@dataclass(slots=True)
class Request:
    """The inputs of one judgement, from the door to the sandbox and the log. A new input is a new field.

    For an action, get one from `Checker.request`, and then set what else is known.
    """

    # A private copy, with the schema's defaults and coercions. None if it is no action at all.
    action: Action | None = None
    context: Any = None
    history: Any = None
    # What is wrong with the action, which is then as it was given.
    error: Exception | None = None
    # The rules, with their schema, that the action was read for. For any others it is read again.
    read_for: Any = None
    # For a `SentAction` that has gained defaults: the call without them, which must pass too.
    as_sent: Action | None = None
    # What the schema requires, and the action has as null or lacks below its top level.
    gaps: Sequence[Mismatch] = ()
    approved_by: Sequence[str] = ()
    # Results that stand in for those of live toolbox functions, as in `Verdict.calls`.
    calls: Sequence[Mapping[str, Any]] | None = None
    moment: Moment = "check"
    # What an "after" rule judges.
    state: Mapping[str, Any] | None = None
    # If this is a set, judging adds to it the paths that rules read in the context.
    reads: set[tuple[str | None, ...]] | None = None

    # The application states that the user agreed to this call. A yes in the history needs no such word.
    confirmed: bool = False
    # Asks the model that may read a free exchange for an agreement.
    judge: Callable[..., str] | None = None
    # The functions behind the policy's lookups, and whether its fixtures may answer first, as for a case.
    lookups: Mapping[str, Callable[..., Any]] | None = None
    fixtures: bool = False
    # The record of each lookup so far, so that judging again runs none twice.
    looked_up: dict[str, dict[str, Any]] | None = None

    def valid_action(self) -> Action:
        """The action as it will be judged. Raises what is wrong with it."""
        if self.action is None or self.error is not None:
            raise self.error or MalformedError("there is no action")
        return self.action
