"""Feeds mutated IR to the reader, and writes texts that grow in one way each."""
