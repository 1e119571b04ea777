"""The commands. A docstring here is the help of its command."""
