"""Dense operations on a CUDA device, through PyTorch and Triton."""
