"""Any table of who relates to what, read into a `Relation`.

`read` checks its `options` and conducts three steps:

1. `sources` opens the source. For a file, `formats` turns bytes into a `Table` of cells, and guesses no meaning.
2. `infer` guesses what the caller left unsaid: delimiter, header, layout, the role of each column, the form of times
   and the scale of ratings. Its functions change nothing; each returns a decision or raises a question.
3. `building` turns the table and those decisions into a `Relation`, with a `Schema` of what the table meant and a
   `ReadReport` of what was skipped or merged. `log` and `wide` convert the cells of the two main layouts.

A `Table` converts its own columns, with `columns`, `ids` and `numbers`.
"""
