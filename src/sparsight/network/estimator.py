"""The dynamic network as a scikit-learn classifier."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_non_negative, validate_data

from sparsight._core.base import draw_seed, fits_afresh
from sparsight._core.checks import require, require_array, require_shape
from sparsight._core.frames import as_numbers
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.network import dynamics, training, wiring
from sparsight.network.dynamics import Channel
from sparsight.network.kernels import ABOVE
from sparsight.network.layers import MAX_STEPS, Layers

MAX_RECORDED_STATES = 1 << 29


class DynamicNetwork(ClassifierMixin, Layers):
    """Sparse layers with feedforward, lateral and feedback links: X_t = f(W X_{t−1}) + U_t (eq. 5.2).

    The first layer holds an input's sparse code and the last its class's object code. Training by backpropagation
    through time makes both settle from either. `DynamicNetwork.published()` has the paper's settings.

    Parameters
    ----------
    hidden_sizes : the sizes of the layers between the first and the last; any number of them.
    code_size, code_active : a class's object code has `code_active` of the last layer's `code_size` units on.
    n_active : the most units that each layer keeps (the paper's r). None sizes it from the layers and the data.
    n_steps : time steps of a run. None is the number of layers plus two.
    input_schedule : the input's strength at the first steps, after which it is gone. None keeps it on.
    cost : "activation" (its derivative is f(V) − y) or the paper's "preactivation", (V − f⁻¹(y))² / 2.
    sparsity_weight, sparsity_target : the paper's λ and μ, which pull drives that have no target towards μ.
    norms : for each layer, the norms of its (feedforward, lateral, feedback) weights, which then start as in the
        paper. None uses gain control instead, and starts each second-layer unit on one training example.
    learning_rate : one rate for all links. None gives each link its own, falling to zero in the second half.
    n_patterns : how many patterns training presents. None sizes it from the data.
    dropout : the largest share of an input's active units that training hides, so that the network learns to complete.
    expectation_share : the share of training patterns that come with their object code, half of them with it alone.
    feedback, laterals : whether those links exist.
    checkpoint : a file from which a killed fit resumes.
    """

    _kind = "DynamicNetwork"
    _saved = (
        *("classes_", "codes_", "layer_sizes_", "n_active_", "weights_"),
        *("lifts_", "input_scale_", "sharpness_", "history_"),
    )

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """The four-layer network of the paper's table 4, with one norm retuned and any `changes`."""
        return cls(**{**training.PUBLISHED, **changes})

    @fits_afresh
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from non-negative codes (rows) and their labels. Values above 1 are scaled down to it."""
        X, y = validate_data(self, as_numbers(X), y, accept_sparse="csr", dtype=np.float32)
        check_classification_targets(y)
        self.input_scale_ = 1 / max(float(X.max()), 1.0)
        codes = self._as_states(X)
        self.classes_, classes = np.unique(y, return_inverse=True)
        checkpoint = Checkpoint(self.checkpoint, self._settings(), codes, classes)
        seed = (checkpoint.restore() or {}).get("seed", draw_seed(self.random_state))
        training.start(self, codes, classes, seed)
        training.lift_quiet_layers(self, codes, seed)
        n_patterns = self.n_patterns or int(np.clip(30 * len(classes), 3000, 120_000))
        training.train(self, training.lessons_from(codes, classes, self.dropout, seed), n_patterns, seed, checkpoint)
        training.fit_sharpness(self, codes, classes, seed)
        checkpoint.finish()
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's mean drive over its object code, once settled. For two classes, the second less the first."""
        evidence = self._evidence(self._validated(X))
        return evidence[:, 1] - evidence[:, 0] if len(self.classes_) == 2 else evidence

    def predict_proba(self, X: Any) -> np.ndarray:
        evidence = self._evidence(self._validated(X))
        return special.softmax(self.sharpness_ * evidence, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self._evidence(self._validated(X)).argmax(axis=1)
        return self.classes_[best]

    def run(
        self, inputs: Any, steps: int | None = None, *, feedback_boost: float = 1.0, drives: bool = False
    ) -> list[np.ndarray]:
        """Every layer's state, each as (patterns, steps, units); or with `drives` their pre-activations V.

        `inputs` is either codes, which are presented as in training, or a mapping whose values are added to the
        states: `{layer: rows}` at every step, `{(layer, step): rows}` at one. Layers and steps count from 0, and
        layer −1 is the last. `feedback_boost` multiplies the feedback to the first two layers (section 6.3).
        """
        self._check_usable()
        steps = self._n_steps if steps is None else steps
        require(isinstance(steps, Integral) and 1 <= steps <= MAX_STEPS, f"steps must be from 1 to {MAX_STEPS}.")
        require(0 <= feedback_boost < np.inf, "feedback_boost must be a finite number, 0 or more.")
        if isinstance(inputs, Mapping):
            require(inputs, "Give at least one layer an input.")
            channels = [self._channel(key, rows, steps) for key, rows in inputs.items()]
            require(len({c.rows.shape[0] for c in channels}) == 1, "Give inputs that have the same number of rows.")
        else:
            channels = [self._input_channel(self._validated(inputs), steps)]
        net = self._wiring()
        check_recordable(channels[0].rows.shape[0] * steps * int(net.starts[-1]))
        net.strengths[:2, ABOVE] *= feedback_boost
        return dynamics.run(net, channels, steps)[0 if drives else 1]

    def object_codes(self, labels: Any) -> np.ndarray:
        """The last layer's pattern for each label: the input that states an expectation."""
        self._check_usable()
        return self.codes_[class_numbers(self.classes_, labels)].astype(np.float32)

    def weights(self, source: int, target: int) -> np.ndarray:
        """A view of the weights from one layer to a neighbour or to itself, as (source units, target units)."""
        self._check_usable()
        link = self._layer(target), self._layer(source) - self._layer(target) + 1
        exists = link in wiring.links(len(self.layer_sizes_))
        require(exists, f"There is no link from layer {source} to layer {target}.")
        return wiring.matrix(self._wiring(), *link)

    def _layer(self, layer: int) -> int:
        n_layers = len(self.layer_sizes_)
        require(layer in range(-n_layers, n_layers), f"There is no layer {layer!r}: the network has {n_layers}.")
        return int(layer) % n_layers

    def _channel(self, key: int | tuple[int, int], rows: Any, n_steps: int) -> Channel:
        layer, step = key if isinstance(key, tuple) else (key, None)
        layer = self._layer(layer)
        require(step is None or step in range(n_steps), f"There is no step {step!r} in a run of {n_steps}.")
        rows = check_array(as_numbers(rows), accept_sparse="csr", dtype=np.float32)
        size = self.layer_sizes_[layer]
        require(rows.shape[1] == size, f"Layer {layer} has {size} units, but its input has {rows.shape[1]} columns.")
        return Channel(layer, rows, to_state=1.0 if step is None else np.arange(n_steps) == step)

    def _validated(self, X: Any) -> Any:
        self._check_usable()
        return self._as_states(validate_data(self, as_numbers(X), accept_sparse="csr", dtype=np.float32, reset=False))

    def _as_states(self, X: Any) -> Any:
        check_non_negative(X, "DynamicNetwork")
        codes = sparse.csr_array(X, copy=True)
        codes.sum_duplicates()
        codes.data *= np.float32(self.input_scale_)
        codes.data[codes.data < 0.01] = 0  # so that probabilities make a sparse input
        codes.eliminate_zeros()
        return codes

    def _check_fitted(self) -> None:
        n_layers = len(self.hidden_sizes) + 2
        require_array(self.layer_sizes_, "layer_sizes_", (n_layers,), np.int64, 1)
        require_array(self.n_active_, "n_active_", (n_layers,), np.int64, 1)
        require(self.layer_sizes_[0] == self.n_features_in_, "the first layer does not match the inputs")
        require_shape(self.weights_, "weights_", (wiring.count_weights(self.layer_sizes_.tolist()),), np.float32)
        require_array(getattr(self, "lifts_", np.zeros(n_layers)), "lifts_", (n_layers,), np.float64, 0)
        require_array(self.classes_, "classes_", (None,), np.generic)
        require_array(self.codes_, "codes_", (len(self.classes_), self.layer_sizes_[-1]), np.bool_)
        require((self.codes_.sum(axis=1) == self.code_active).all(), "an object code has the wrong number of units on")
        require_array(np.array([self.input_scale_, self.sharpness_]), "the scales", (2,), np.floating, 0)

    def _check_loaded(self) -> None:
        require_array(self.weights_, "weights_", (None,), np.float32)
        require_array(self.history_, "history_", (None,), np.floating)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        return tags


def check_recordable(n_states: int) -> None:
    require(
        n_states <= MAX_RECORDED_STATES,
        f"{n_states:,} states are past the limit of {MAX_RECORDED_STATES:,}. Run fewer rows or steps at a time.",
    )


def class_numbers(classes: np.ndarray, labels: Any) -> np.ndarray:
    """The position of each label in `classes`."""
    number = {label: index for index, label in enumerate(classes.tolist())}
    try:
        return np.array([number[label] for label in np.atleast_1d(labels).tolist()], dtype=np.int64)
    except KeyError as error:
        known = ", ".join(map(repr, classes[:20].tolist())) + (", ..." if len(classes) > 20 else "")
        raise ValueError(f"The model does not know {error}. Its classes are {known}.") from None
