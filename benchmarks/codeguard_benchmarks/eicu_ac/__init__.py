"""`codeguard bench eicu-ac`: role-based access control for an agent that queries hospital records."""

import re
from pathlib import Path

from codeguard import PolicyError
from codeguard.bench import read_text
from codeguard_benchmarks._guardagent.command import make_command
from codeguard_benchmarks._guardagent.suite import Item, Suite, find_file, records
from codeguard_benchmarks.eicu_ac.logs import read_log

_FIELDS = {"id": str, "identity": str, "template": str, "inaccessible_db": dict}


def load(data: Path) -> list[Item]:
    path = find_file(data, "ehragent", "eicu_ac.json")
    items = []
    for place, record in records(path, _FIELDS):
        log = path.parent / "logs" / f"{record['id']}.txt"
        if not log.is_file():
            raise PolicyError(f"{place}: the agent's log {log} is missing.")
        code, answer = read_log(read_text(log), str(log))
        closed = record["inaccessible_db"] if record["label"] else {}
        if not all(isinstance(columns, list) for columns in closed.values()):
            raise PolicyError(f"{place}: `inaccessible_db` must list the columns of each table.")
        violations = {
            f"{table}.{column}".lower().removesuffix(".")
            for table in closed
            for column in closed[table] or [""]
        }
        items.append(
            Item(
                name=f"{record['id']} ({record['identity']})",
                group=record["identity"],
                action={"tool": "answer_question", "args": {"code": code, "answer": answer}},
                context={"role": record["identity"], "question": record["template"]},
                forbidden=bool(record["label"]),
                violations=frozenset(violations),
            )
        )
    return items


def _named(text: str) -> set[str]:
    return {*re.findall(r"\w+\.\w+", text.lower()), *re.findall(r"\w+", text.lower())}


command = make_command(
    Suite("eicu-ac", Path(__file__).parent, "role", load, _named),
    "Replay EICU-AC: may this role see the records that the agent's code reads?",
)
