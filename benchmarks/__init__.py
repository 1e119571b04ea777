"""Speed and accuracy beside other libraries. docs/performance.md says how to run them."""
