"""What a kernel takes of a multiprocessor. docs/resources.md gives the model and its error."""
