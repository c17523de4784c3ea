"""Groups under shared causes, with either rule, and inference by weighted draws."""
