"""One call's threads, memory, progress and BLAS limits, within what a container allows."""
