"""`sparsight inpaint`."""

from sparsight.cli.damage import UNMARKED, Marks
from sparsight.cli.restore_options import USUAL, Inputs, Options, Restored


def inpaint(inputs: Inputs, /, *, output: Restored, marks: Marks = UNMARKED, options: Options = USUAL) -> None:
    """Fill in scratches, lost pixels and gaps in signals. All other values stay exactly as they are."""
    from sparsight.cli.restoring import Restorer

    Restorer(options).inpaint(inputs, output, marks)
