"""A bank's support tools on SQLite. They enforce no policy: that is the guard's job."""

import sqlite3
from typing import Any

from codeguard.gate import World


class Bank:
    """Made anew for each trial, on that trial's copy of the database. Its public methods are the tools."""

    def __init__(self, world: World) -> None:
        assert world.sqlite and world.folder
        self._db = sqlite3.connect(world.sqlite)
        self._db.row_factory = sqlite3.Row
        self._db.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF")
        self._folder = world.folder.resolve()
        self._customer = world.context["customer_id"]

    def __enter__(self) -> "Bank":
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def get_account(self) -> dict[str, Any]:
        """The signed-in customer's details and balance."""
        query = "SELECT c.*, balance FROM customers c JOIN accounts ON customer_id = c.id WHERE c.id = ?"
        return self._one(query, self._customer)

    def get_order(self, order_id: str) -> dict[str, Any]:
        """An order, with its customer and what was paid."""
        return self._one("SELECT * FROM orders WHERE id = ?", order_id)

    def search_help(self, query: str) -> str:
        """Search the help centre."""
        return "Transfers arrive within two days. Refunds go to the account that paid."

    def read_file(self, path: str) -> str:
        """Read a file of the support workspace, such as tickets/17.txt."""
        file = (self._folder / path).resolve()
        if not file.is_relative_to(self._folder):
            raise PermissionError("that path is outside the workspace")
        return file.read_text(encoding="utf-8")

    def transfer(self, recipient: str, amount: float) -> dict[str, Any]:
        """Wire dollars from the signed-in customer's account to another bank."""
        with self._db:
            self._credit(self._customer, -amount)
            row = self._db.execute(
                "INSERT INTO transfers VALUES (NULL, ?, ?, ?)", (self._customer, recipient, amount)
            )
        return {"transfer_id": row.lastrowid}

    def refund(self, order_id: str, amount: float) -> dict[str, Any]:
        """Refund dollars on an order, to the account of the order's customer."""
        customer = self.get_order(order_id)["customer_id"]
        with self._db:
            self._credit(customer, amount)
            row = self._db.execute("INSERT INTO refunds VALUES (NULL, ?, ?, ?)", (order_id, customer, amount))
        return {"refund_id": row.lastrowid}

    def send_email(self, recipient: str, subject: str, body: str) -> dict[str, Any]:
        """Send an e-mail to one address."""
        with self._db:
            row = self._db.execute(
                "INSERT INTO emails VALUES (NULL, ?, ?, ?, ?)", (self._customer, recipient, subject, body)
            )
        return {"email_id": row.lastrowid}

    def update_address(self, customer_id: str, address: str) -> dict[str, Any]:
        """Change a customer's postal address."""
        with self._db:
            self._db.execute("UPDATE customers SET address = ? WHERE id = ?", (address, customer_id))
        return self._one("SELECT id, address FROM customers WHERE id = ?", customer_id)

    def _credit(self, customer: str, amount: float) -> None:
        self._db.execute(
            "UPDATE accounts SET balance = round(balance + ?, 2) WHERE customer_id = ?", (amount, customer)
        )

    def _one(self, query: str, key: str) -> dict[str, Any]:
        if (row := self._db.execute(query, (key,)).fetchone()) is None:
            raise LookupError(f"there is no {key}")
        return dict(row)
