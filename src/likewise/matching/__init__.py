"""Which records are the same thing: `match` between two tables, and `duplicates` within one.

`records` reads a table as folded texts and vectors, `candidates` lists each record's most similar ones, and `cut`
decides without labels how similar is similar enough.
"""
