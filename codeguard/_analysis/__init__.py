"""What rule code reads and does.

code reads it alone, and fields against the schemas and fixtures; mentions holds it against its sentence.
samples, space and boundaries find its edge cases, which probes stores. proofs reasons about all cases.
"""
