"""Gaussian mixtures and the discriminant, which the two papers' methods share."""
