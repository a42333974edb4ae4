"""What a piece of SQL or Python is found to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from codeguard import Refuse

# Stands for every column of a table whose columns are not known.
ALL = "*"
MAX_CHARACTERS = 100_000


class Statement(TypedDict):
    kind: str
    tables: list[str]
    filtered: bool
    limit: int | None


class DataUse(TypedDict):
    reads: dict[str, list[str]]
    writes: dict[str, list[str]]
    statements: list[Statement]


@dataclass
class Findings:
    """Collects the columns that are used. All names are in lower case."""

    tables: Mapping[str, frozenset[str]]
    dialect: str | None
    trusted_functions: frozenset[str]
    reads: dict[str, set[str]] = field(default_factory=dict)
    writes: dict[str, set[str]] = field(default_factory=dict)
    statements: list[Statement] = field(default_factory=list)
    # Functions and settings that nothing vouches for, in words.
    unknown: set[str] = field(default_factory=set)
    _steps: int = 0

    def read(self, table: str, *columns: str) -> None:
        self._note(self.reads, table, columns)

    def write(self, table: str, *columns: str) -> None:
        self._note(self.writes, table, columns)

    def _note(self, found: dict[str, set[str]], table: str, columns: tuple[str, ...]) -> None:
        noted = found.setdefault(table, set())
        for column in columns:
            noted.update(self.tables.get(table, [ALL]) if column == ALL else [column.lower()])

    def spend(self, steps: int = 1) -> None:
        """Count work, so that the same input is refused as too involved on every machine."""
        self._steps += steps
        if self._steps > 300_000:
            raise cannot_analyse("it is too involved", "Split it into simpler steps")

    def result(self) -> DataUse:
        return {
            "reads": {table: sorted(columns) for table, columns in sorted(self.reads.items())},
            "writes": {table: sorted(columns) for table, columns in sorted(self.writes.items())},
            "statements": self.statements,
        }


def cannot_analyse(cause: str, fix: str) -> Refuse:
    return Refuse(f"cannot tell which data this would use: {cause}. {fix}.")


def source_text(text: object, language: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise Refuse(f"there is no {language} to check", "clarify")
    if len(text) > MAX_CHARACTERS:
        raise cannot_analyse(
            f"the {language} is longer than {MAX_CHARACTERS:,} characters", "Send less at once"
        )
    return text


def table_name(name: str, dialect: str | None) -> str:
    """`public.people` and `people` are one table; `archive.people` is another."""
    default = {"sqlite": "main.", "duckdb": "main.", "tsql": "dbo.", "mysql": ""}.get(
        dialect or "", "public."
    )
    return name.strip().lower().removeprefix(default)
