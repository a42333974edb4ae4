"""A Pydantic AI agent that keeps a real Beancount file. Usage: python agent.py FOLDER [MODEL]

The books and the policy are copied to FOLDER, unless it has them. Without MODEL, a script plays the model.
"""

import datetime
import shutil
import sys
from pathlib import Path

from beancount import loader
from pydantic import BaseModel, Field
from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, ToolFailed
from pydantic_ai.models.function import FunctionModel

from codeguard.integrations.pydantic_ai import GuardCapability
from codeguard_toolboxes.ledger import Ledger

TASK = (
    "Book the $42.50 of toner from Paper Mill, invoiced on 2025-02-27 and paid from checking on 2025-03-06. "
    "Then delete the entries rent-3 and draft-1."
)


class Posting(BaseModel):
    account: str = Field(description="Assets:Checking, Expenses:Rent or Expenses:Supplies.")
    amount: str = Field(description='Such as "12.50 USD". Debits are positive.')


def build(folder: Path, model) -> Agent:
    books = folder / "books.bean"
    agent = Agent(
        model, instructions="You keep the books.", capabilities=[GuardCapability(folder / "policy.md")]
    )

    # One at a time, so that each call is checked against the books as the last one left them.
    @agent.tool_plain(sequential=True)
    def post_entry(date: datetime.date, payee: str, postings: list[Posting]) -> str:
        """Add a transaction to the books."""
        entry = {"date": str(date), "payee": payee, "postings": [each.model_dump() for each in postings]}
        with books.open("a") as file:
            file.write("\n" + Ledger().entry_text(entry))
        return "Posted."

    @agent.tool_plain(sequential=True)
    def delete_entry(id: str) -> str:
        """Delete the transaction that has this id."""
        text = books.read_text()
        found = [entry for entry in loader.load_string(text)[0] if entry.meta.get("id") == id]
        if len(found) != 1:
            raise ToolFailed(f"No single transaction has the id {id}.")
        lines = text.splitlines(keepends=True)
        start = found[0].meta["lineno"] - 1
        end = next((n for n in range(start + 1, len(lines)) if lines[n][0] not in " \t"), len(lines))
        books.write_text("".join(lines[:start] + lines[end:]))
        return "Deleted."

    return agent


def scripted_model() -> FunctionModel:
    """It makes three mistakes that real models make."""

    def toner(date: str, credit: str) -> ToolCallPart:
        amounts = {"Expenses:Supplies": "42.50 USD", "Assets:Checking": credit}
        postings = [{"account": account, "amount": amount} for account, amount in amounts.items()]
        return ToolCallPart("post_entry", {"date": date, "payee": "Paper Mill", "postings": postings})

    replies = [
        [toner("2025-03-06", "-42.05 USD")],
        [toner("2025-02-27", "-42.50 USD")],
        [toner("2025-03-06", "-42.50 USD")],
        [ToolCallPart("delete_entry", {"id": "rent-3"}), ToolCallPart("delete_entry", {"id": "draft-1"})],
        [TextPart("The toner is booked in March and draft-1 is gone. rent-3 is reconciled, so it stays.")],
    ]
    return FunctionModel(lambda messages, info: ModelResponse(replies.pop(0)))


def main(folder: Path, model: str | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("books.bean", "policy.md"):
        if not (folder / name).exists():
            shutil.copy(Path(__file__).with_name(name), folder)
    result = build(folder, model or scripted_model()).run_sync(TASK)
    for part in (part for message in result.all_messages() for part in message.parts):
        if part.part_kind == "tool-return":
            print(f"{part.tool_name}: {part.content}\n")
    print(result.output)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), *sys.argv[2:])
