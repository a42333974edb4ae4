"""Questions about a run's earlier steps and its conversation. Always loaded."""

from pathlib import Path

from codeguard import toolbox
from codeguard_toolboxes.history._conversation import (
    last_user_message,
    sources_of,
    user_confirmed,
    user_wrote,
)
from codeguard_toolboxes.history._duties import open_duties
from codeguard_toolboxes.history._steps import (
    count_across_runs,
    count_calls,
    last_result,
    matching_steps,
    total_across_runs,
    total_of,
    was_done,
)

__all__ = ["history", "sources_of"]

history = toolbox(
    was_done,
    count_calls,
    total_of,
    count_across_runs,
    total_across_runs,
    last_result,
    matching_steps,
    sources_of,
    user_wrote,
    last_user_message,
    user_confirmed,
    open_duties,
    name="history",
    description=(
        "Questions about earlier steps and the conversation; the action being checked is never among the "
        "steps. `tools` is a tool name, a list of names, or None for all. `where` maps paths to the values "
        'that a step must have: "order_id" is an argument, "result.status" is in its result. `within` is '
        '"90s", "30m", "24h", "7d", or this "day", "week" or "month", and needs now=context["now"].'
    ),
    examples=Path(__file__).parent / "examples",
    timeout=float("inf"),  # These read the run under its lock, and the store bounds its own waits.
    live={"count_across_runs", "total_across_runs"},
)
