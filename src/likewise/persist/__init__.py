"""The file format, which docs/model-file.md describes.

`container` turns bytes into a tree of JSON values and arrays. `version_1` turns an old tree into today's. `codec` turns
that tree into objects, by the table in `tags`, which is all that ties the format to the code.
"""
