"""Take a block of rows, multiply, adjust, exclude, keep the best.

`run` schedules blocks on threads within a memory budget. `driver` is the one loop that ranks or fills a matrix, for any
`Product`. `sparse`, `dense` and `incomplete` are the products of prepared rows. Nothing here knows a label.
"""
