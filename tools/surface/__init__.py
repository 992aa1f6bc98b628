"""Writes down what a release offers, and finds what a later tree has lost of it."""
