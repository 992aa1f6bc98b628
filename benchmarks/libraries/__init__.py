"""Other libraries' unchanged kernels, with and without the hook. See docs/libraries.md."""
