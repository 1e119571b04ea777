"""SQL databases: their addresses, whole tables in and out, and the journal of a live service."""
