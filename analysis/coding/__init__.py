"""The spike code of Smith & Lewicki, and reverse correlation."""
