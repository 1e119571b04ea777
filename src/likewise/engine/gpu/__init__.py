"""The engine's dense operations on a CUDA card, through PyTorch and Triton. It is imported only when asked for."""
