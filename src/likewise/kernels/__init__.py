"""Compiled loops: arrays in, arrays out. This is the only package that imports Numba.

A kernel is serial, releases the GIL and allocates nothing; the engine owns threads and scratch space. Indexing is
unchecked, so callers validate. Higher scores are better throughout (distances are negated), NaN is "no score", and ties
go to the lower id. A kernel's docstring says what it writes, since few return anything.

- `jit` holds the decorators and all compilation policy, `compiler` a shortcut, and `cache` the compiled code.
- `cpu` holds all that depends on the processor.
- `intrinsics` are the operations that Numba lacks, written in LLVM's IR with the help of `codegen`.
- `formulas` turn an inner product into a score, and `selection` keeps the best k scores.
- `dense` and `sparse` hold the products, and `interning` and `trees` serve the readers and the blend.

Loops are shaped for the vectorizer: a conditional expression, `&` or an added boolean often stands where an `if` would
be a branch, and an unsigned index spares Numba its test for a negative one. A Python literal has a type of its own in
Numba, so a constant argument is wrapped, as in `np.bool_(False)`, wherever it would have a helper compiled twice.
"""
