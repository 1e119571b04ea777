"""Fitted encoders, which turn counts and attributes into weighted rows."""
