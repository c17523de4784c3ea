"""How far to trust what a model found: held-out gains, resampling, observed counts and associations."""
