"""PyTensor plumbing: running small graphs, wrapping kernels as Ops, and following variables."""
