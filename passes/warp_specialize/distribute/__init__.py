"""The steps that give a scope's ops to partitions, and join those by channels."""
