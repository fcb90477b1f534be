"""A small convolutional network that is trained to name f0 from a nerve response. It needs JAX."""
