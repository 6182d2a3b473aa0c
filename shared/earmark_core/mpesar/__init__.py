"""The `paper` recipe: mixtures of probability experts (Slaney 2002)."""
