"""Proofs about rule code. docs/proofs.md says what they cover.

translate runs code on stand-ins (values, inputs, guards, builtins, arithmetic, functions, dates) along all
its paths, over the unknowns in places. question puts the terms and the wishes to the solver, and witness
reads its answer. comparison and findings are what the rest of codeguard asks, of the rules in sides.
"""

from codeguard._analysis.proofs.comparison import EVERY_WAY, Comparison, Difference, Way, compare
from codeguard._analysis.proofs.question import Answer, Gap
from codeguard._analysis.proofs.sides import Side

__all__ = ["EVERY_WAY", "Answer", "Comparison", "Difference", "Gap", "Side", "Way", "compare"]
