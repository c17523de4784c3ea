"""The command line.

A command's module is imported just to show its help, so at the top it imports only cyclopts and the light modules
beside it: `flags`, `inputs`, `outputs` and `results`. NumPy, Numba and scikit-learn are imported inside the command.

A command goes: `check_output`, then a reader from `inputs`, the work, and `write_results` or `model.save`. It reports a
user's mistake by raising ValueError or OSError with the cause and the remedy, which `main` prints as one line.
"""
