"""Any table of who relates to what, read into a `Relation`."""
