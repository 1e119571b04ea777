"""Which rows are alike: `similarity`, `neighbors`, `Index` and `svd`.

A call goes down through these modules, each with one job:

- `similarity`, `neighbors`, `index` and `lowrank` are the public calls, and `keywords` types and sorts their keywords;
- `inputs` makes an `Operand` of each side, `relations` says what of a relation is compared, and `alignment` puts two
  on the same columns;
- `pairing` deals with labels, filters, batches and files, and `evidence` adds signs, overlaps and p-values;
- `searcher` compares bare matrices, as models do too: `planner` decides how, `preprocessing` transforms the rows, and
  the engine scores them.
"""

lazy from likewise.search.index import Index  # stored pickles name it here

__all__ = ["Index"]
