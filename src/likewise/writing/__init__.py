"""Write tables to files that appear only once they are whole.

Each name loads on first use, so importing this module costs nothing.

Examples
--------
>>> from likewise import writing
>>> writing.format_of("lists.CSV.gz")
'.csv.gz'
"""

lazy from likewise.sql.database import is_database
lazy from likewise.writing.files import names_parts, replacing
lazy from likewise.writing.inputs import check_output, protecting_inputs
lazy from likewise.writing.tables import FORMATS, for_json, format_of, write_delimited, write_tables

__all__ = [
    "FORMATS",
    "check_output",
    "for_json",
    "format_of",
    "is_database",
    "names_parts",
    "protecting_inputs",
    "replacing",
    "write_delimited",
    "write_tables",
]
