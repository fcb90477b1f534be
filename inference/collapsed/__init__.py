"""The collapsed model: the evidence as a PyTensor Op, with gradients in the prior's numbers."""
