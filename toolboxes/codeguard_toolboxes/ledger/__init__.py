"""Double-entry bookkeeping, for JSON postings and for Beancount."""

from codeguard_toolboxes.ledger._toolbox import Ledger

__all__ = ["Ledger"]
