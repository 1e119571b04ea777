"""One call's threads, memory, progress and BLAS limits."""
