"""What a kernel takes of a multiprocessor."""
