"""Labels, relations and rankings, and the reading and writing of tables."""
