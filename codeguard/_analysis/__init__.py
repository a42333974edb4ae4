"""What rule code reads and does: its fields, its boundary cases, and proofs about it."""
