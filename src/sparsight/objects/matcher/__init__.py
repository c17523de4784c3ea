"""The matcher engine: features → propose → refine → verify → explain → draw."""
