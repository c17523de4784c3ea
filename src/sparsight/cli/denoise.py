"""`sparsight denoise`."""

from sparsight.cli.restore_options import USUAL, Inputs, Noise, Options, Restored


def denoise(inputs: Inputs, /, *, output: Restored, noise: Noise = None, options: Options = USUAL) -> None:
    """Remove noise from images, stacks and signals. A result keeps its input's type, scale and metadata."""
    from sparsight.cli.restoring import Restorer

    Restorer(options).denoise(inputs, output, noise)
