"""What the passes that spread a TTIR kernel's work over the chip have in common."""
