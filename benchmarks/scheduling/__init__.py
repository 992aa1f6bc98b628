"""The scheduling passes on a Hopper GPU."""
