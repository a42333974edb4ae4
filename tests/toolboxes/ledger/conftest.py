import pytest

from codeguard_toolboxes.ledger import Ledger

ACCOUNTS = """option "operating_currency" "USD"
2025-01-01 open Assets:Bank USD
2025-01-01 open Assets:Cash
2025-01-01 open Assets:Stock
2025-01-01 open Liabilities:Card
2025-01-01 open Equity:Opening
2025-01-01 open Income:Gains
2025-01-01 open Expenses:Food
2025-01-01 open Expenses:Food:Lunch
2025-01-01 open Expenses:Foodstuff
2025-01-01 open Expenses:Rent
"""


@pytest.fixture
def books(tmp_path):
    """Writes main.bean with some open accounts and the given text, and returns its toolbox."""

    def write(*texts, **settings):
        (tmp_path / "main.bean").write_text(ACCOUNTS + "\n".join(texts), encoding="utf-8")
        return Ledger(tmp_path / "main.bean", **settings)

    return write
