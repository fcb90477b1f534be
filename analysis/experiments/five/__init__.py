"""The five experiments on which Saddler, Gonzalez and McDermott (2021) liken networks to listeners."""
