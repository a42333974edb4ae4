"""Proofs about rule code. docs/proofs.md says what they cover.

translate runs code on stand-ins (values, inputs, guards, builtins, arithmetic, functions, dates) along all
its paths, over the unknowns in places. question puts the terms to the solver, and witness reads its answer.
comparison and findings are what the rest of codeguard asks; limits compares schemas for them.
"""

from codeguard._analysis.proofs.comparison import EVERY_WAY, Comparison, Difference, Side, Way, compare
from codeguard._analysis.proofs.question import Gap

__all__ = ["EVERY_WAY", "Comparison", "Difference", "Gap", "Side", "Way", "compare"]
