"""The report on a bare network."""

from typing import Any

import numpy as np

from sparsight.network import DynamicNetwork
from sparsight.report.contents.curves import curve


def contents(model: DynamicNetwork) -> dict[str, Any]:
    errors = np.asarray(model.history_)
    return {
        "doubtful": False,
        "classes": model.classes_.tolist(),
        "layer_sizes": model.layer_sizes_.tolist(),
        "errors": errors,
        "learning": curve(errors, 100 * np.arange(1, len(errors) + 1), from_zero=True),
    }
