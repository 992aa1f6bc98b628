"""Indices and addresses as affine forms."""
