"""Speed and accuracy beside other libraries. README.md says how to run them."""
