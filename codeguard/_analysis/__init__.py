"""What rule code reads and does.

code reads it alone, and fields against the schemas; mentions and state_names ask those two.
samples, space and boundaries find its edge cases, which probes stores. proofs reasons about all cases.
"""
