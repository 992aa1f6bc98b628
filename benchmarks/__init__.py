"""Speed measurements. Each checks its results first, and then times its contenders side by side."""
