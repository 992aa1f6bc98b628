"""Bank conflicts on a GPU: as predicted and counted, and what it gains to be rid of them."""
