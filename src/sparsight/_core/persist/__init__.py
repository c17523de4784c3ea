"""Files that run no code and never damage an older one: models and checkpoints."""
