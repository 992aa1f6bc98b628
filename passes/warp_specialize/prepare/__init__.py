"""The steps that open an `lc.scope` and rewrite it while it is still one sequential program."""
