"""The dynamic network as a scikit-learn classifier."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_non_negative, validate_data

from sparsight._core.base import draw_seed, fits_afresh
from sparsight._core.checks import require, require_array, require_shape
from sparsight._core.compute.runner import Runner
from sparsight._core.frames import as_numbers
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight.network import dynamics, recipe, wiring
from sparsight.network.descent import descend
from sparsight.network.dynamics import Channel
from sparsight.network.kernels import ABOVE, Wiring
from sparsight.network.layers import MAX_STEPS, Layers
from sparsight.network.object_codes import draw_object_codes, fit_sharpness

MAX_RECORDED_STATES = 1 << 29
_FAINTEST = 0.01  # fainter inputs count as zero, so that probabilities make a sparse input


class DynamicNetwork(ClassifierMixin, Layers):
    """A classifier of sparse layers with feedforward, lateral and feedback links, which also runs from the top down.

    A step is X_t = f(W X_{t−1}) + U_t (Murray and Kreutz-Delgado 2007, eq. 5.2). The first layer holds an input's
    sparse code and the last its class's *object code*. Training by backpropagation through time makes both settle from
    either. `DynamicNetwork.published()` has the paper's settings.

    Parameters
    ----------
    hidden_sizes : sequence of int, default=(512, 512)
        The sizes of the layers between the first and the last. There may be any number of them, or none.
    code_size : int, default=256
        The size of the last layer.
    code_active : int, default=10
        How many of the last layer's units are on in an object code.
    code_overlap : bool, default=False
        Whether object codes are drawn independently, as in the paper. By default they share no unit until all are used.
    n_active : sequence of int, optional
        The most units that each layer keeps at a step (the paper's r). By default it follows from the sizes and data.
    n_steps : int, optional
        The steps in a run, at most 1,000. The default is the number of layers plus two.
    input_schedule : sequence of float, optional
        The input's strength at the first steps, after which it is gone. By default it stays on.
    code_schedule : sequence of float, optional
        The strength with which every training pattern's object code is shown at the first steps. The paper's formulas
        have (1, 1, 1). By default it is not shown.
    cost : {"activation", "preactivation"}, default="activation"
        The cost whose derivative is f(V) − y, or the paper's (V − f⁻¹(y))² / 2.
    sparsity_weight : float, default=0
        The paper's λ: how strongly drives that have no target are pulled towards `sparsity_target`.
    sparsity_target : float, default=-4
        The paper's μ.
    norms : array-like of shape (n_layers, 3), optional
        The norms of each layer's feedforward, lateral and feedback weights, which then start as in the paper. They are
        norms of a unit's incoming weights, except for feedback to the first layer, where they are of outgoing ones. By
        default gain control takes their place, and each second-layer unit starts tuned to one training row.
    learning_rate : float, optional
        One constant rate. By default each link has its own, which falls to zero in the second half of training.
    n_patterns : int, optional
        How many patterns training presents. The default is 30 for each row, from 3,000 to 120,000, cut short once the
        error stops falling.
    dropout : float, default=0.3
        The largest share of an input's active units that training hides, so that the network learns to complete.
    expectation_share : float, default=0.2
        The share of training patterns whose object code is held on. Half of those come with nothing else.
    feedback : bool, default=True
        Whether the layers have feedback links.
    laterals : bool, default=True
        Whether the layers have lateral links.
    checkpoint : str or path-like, optional
        A file from which a killed fit resumes, and ends with the same model.
    random_state : int or RandomState, optional
        The seed.
    n_jobs : int, optional
        The number of threads; all cores by default. It does not change the result.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    codes_ : ndarray of bool, of shape (n_classes, code_size)
        Each class's object code.
    layer_sizes_ : ndarray of shape (n_layers,)
        Each layer's number of units.
    n_active_ : ndarray of shape (n_layers,)
        The most units that each layer keeps.
    weights_ : ndarray of float32
        All weights, flat. `weights` gives one link as a matrix.
    history_ : ndarray
        The mean squared error of the outer layers, for each 100 training patterns.

    Examples
    --------
    >>> import numpy as np
    >>> from sparsight import DynamicNetwork
    >>> rows = np.repeat(np.eye(3), 12, axis=1)
    >>> network = DynamicNetwork((32,), n_patterns=1000, random_state=0).fit(rows, ["ant", "bee", "cat"])
    >>> network.predict(rows * (np.arange(36) % 2)).tolist()
    ['ant', 'bee', 'cat']
    >>> imagined = network.run({-1: network.object_codes(["bee"])})[0][:, -1]
    >>> int((imagined @ rows.T).argmax())
    1
    """

    _kind = "DynamicNetwork"
    _saved = (
        *("classes_", "codes_", "layer_sizes_", "n_active_", "weights_"),
        *("gains_", "shared_", "lifts_", "input_scale_", "sharpness_", "history_"),
    )

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """The four-layer network of the paper's table 4, to be trained for its 1,000 epochs.

        Parameters
        ----------
        **changes
            Parameters to set otherwise.

        Returns
        -------
        DynamicNetwork
            Unfitted. Its norms suit binary codes with about 200 of 12,000 units on.

        Examples
        --------
        >>> DynamicNetwork.published(n_patterns=10_000).n_active
        (430, 100, 100, 100)
        """
        return cls(**{**recipe.PUBLISHED, **changes})

    @fits_afresh
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from sparse codes and their labels.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The codes. If any is larger than 1, all are scaled down by it, and sizes below 0.01 then count as zero. If
            any is negative, the first layer has a second unit for each feature, which holds its negative part.
        y : array-like of shape (n_samples,)
            The labels.

        Returns
        -------
        self
        """
        X, y = validate_data(self, as_numbers(X), y, accept_sparse="csr", dtype=np.float32)
        check_classification_targets(y)
        least, most = float(X.min()), float(X.max())
        self.input_scale_ = 1 / max(most, -least, 1.0)
        rows = self._as_states(X, signed=least < 0)
        self.classes_, classes = np.unique(y, return_inverse=True)
        checkpoint = Checkpoint(self.checkpoint, self._settings(), rows, classes)
        seed = (checkpoint.restore() or {}).get("seed", draw_seed(self.random_state))
        net = recipe.untrained(self, rows, classes, seed)
        self.layer_sizes_, self.n_active_, self.gains_ = np.diff(net.starts), net.top_r, net.gain
        self.codes_ = draw_object_codes(
            len(self.classes_), self.code_size, self.code_active, seed, not self.code_overlap
        )
        with Runner(self.n_jobs) as runner:
            course = recipe.course(self, rows, classes, self.codes_, seed)
            self.weights_, self.history_ = descend(net, course, checkpoint, runner)
        sample, sample_classes = recipe.hidden_sample(rows, classes, self.dropout, seed)
        self.sharpness_ = fit_sharpness(self._evidence(sample), sample_classes)
        checkpoint.finish()
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's mean drive over its object code, once the network has settled.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The codes.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            For two classes, one value a row: the second's less the first's.
        """
        evidence = self._evidence(self._validated(X))
        return evidence[:, 1] - evidence[:, 0] if len(self.classes_) == 2 else evidence

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The codes.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        evidence = self._evidence(self._validated(X))
        return special.softmax(self.sharpness_ * evidence, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The class whose object code the last layer settles nearest to.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The codes.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        best = self._evidence(self._validated(X)).argmax(axis=1)
        return self.classes_[best]

    def run(
        self, inputs: Any, steps: int | None = None, *, feedback_boost: float = 1.0, drives: bool = False
    ) -> list[np.ndarray]:
        """Give any layer an input at any step, and record what every layer does.

        Parameters
        ----------
        inputs : array-like, sparse matrix or mapping
            Either codes, which are presented as in training, or rows to add to a layer's states: `{layer: rows}` at
            every step, and `{(layer, step): rows}` at one. Layers and steps count from 0, and layer −1 is the last.
        steps : int, optional
            The length of the run, at most 1,000. The default is as in training.
        feedback_boost : float, default=1
            A factor on the feedback to the first two layers, for this run only (section 6.3 of the paper).
        drives : bool, default=False
            Whether to return the pre-activations V instead of the states.

        Returns
        -------
        list of ndarray
            For each layer, an array of shape (n_patterns, steps, n_units).
        """
        self._check_usable()
        steps = self._n_steps if steps is None else steps
        require(isinstance(steps, Integral) and 1 <= steps <= MAX_STEPS, f"steps must be from 1 to {MAX_STEPS}.")
        require(0 <= feedback_boost < np.inf, "feedback_boost must be a finite number, 0 or more.")
        wiring.check_size(self.layer_sizes_.tolist(), steps)
        if isinstance(inputs, Mapping):
            require(inputs, "Give at least one layer an input.")
            channels = [self._channel(key, rows, steps) for key, rows in inputs.items()]
            require(len({c.rows.shape[0] for c in channels}) == 1, "Give inputs that have the same number of rows.")
        else:
            channels = [self._input_channel(self._validated(inputs), steps)]
        net = self._wiring()
        steps = int(steps)
        check_recordable(channels[0].rows.shape[0] * steps * int(net.starts[-1]))
        net.strengths[:2, ABOVE] *= feedback_boost
        return dynamics.run(net, channels, steps)[0 if drives else 1]

    def object_codes(self, labels: Any) -> np.ndarray:
        """The last layer's pattern for each label: the input that states an expectation.

        Parameters
        ----------
        labels : label or array-like of shape (n_labels,)
            Any of `classes_`.

        Returns
        -------
        ndarray of shape (n_labels, code_size)
        """
        self._check_usable()
        return self.codes_[class_numbers(self.classes_, labels)].astype(np.float32)

    def weights(self, source: int, target: int) -> np.ndarray:
        """A view of the weights from one layer to a neighbour or to itself.

        Parameters
        ----------
        source, target : int
            The layers, counted from 0. Layer −1 is the last.

        Returns
        -------
        ndarray of shape (n_source_units, n_target_units)
            Writing to it changes the network.
        """
        self._check_usable()
        link = self._layer(target), self._layer(source) - self._layer(target) + 1
        exists = link in wiring.links(len(self.layer_sizes_))
        require(exists, f"There is no link from layer {source} to layer {target}.")
        return wiring.matrix(self._wiring(), *link)

    def _wired(self, net: Wiring, labels: np.ndarray, codes: np.ndarray, sharpness: float, history: np.ndarray) -> Self:
        """A fitted network with these settings, and with layers that were trained in another way than by `fit`."""
        sizes = np.diff(net.starts)
        layers = {"hidden_sizes": tuple(sizes[1:-1].tolist()), "code_size": int(sizes[-1])}
        network = clone(self).set_params(**layers, code_active=int(codes[0].sum()))
        return network._restore(
            {
                **{"classes_": labels, "codes_": codes, "n_features_in_": int(sizes[0]), "layer_sizes_": sizes},
                **{"n_active_": net.top_r, "weights_": net.weights, "gains_": net.gain, "shared_": net.shared},
                **{"input_scale_": 1.0, "sharpness_": sharpness, "history_": history},
            }
        )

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
        X = validate_data(self, as_numbers(X), accept_sparse="csr", dtype=np.float32, reset=False)
        signed = bool(self.layer_sizes_[0] > self.n_features_in_)
        if not signed:
            check_non_negative(X, "a DynamicNetwork that was trained without any")
        return self._as_states(X, signed)

    def _as_states(self, X: Any, signed: bool) -> Any:
        rows = sparse.csr_array(X, copy=True)
        rows.check_format(full_check=True)
        rows.sum_duplicates()
        if signed:
            rows = sparse.hstack([rows, -rows], format="csr")
        rows.data *= np.float32(self.input_scale_)
        rows.data[rows.data < _FAINTEST] = 0
        rows.eliminate_zeros()
        return rows

    def _check_fitted(self) -> None:
        require_array(self.layer_sizes_, "layer_sizes_", (None,), np.int64, 1)
        sizes, n_layers = self.layer_sizes_.tolist(), len(self.layer_sizes_)
        require(2 <= n_layers <= self._n_steps <= MAX_STEPS, f"n_steps must be from {n_layers} to {MAX_STEPS:,}")
        require(sizes[0] in (self.n_features_in_, 2 * self.n_features_in_), "the first layer does not match the inputs")
        wiring.check_size(sizes, self._n_steps)
        require_array(self.n_active_, "n_active_", (n_layers,), np.int64, 1)
        require_shape(self.weights_, "weights_", (wiring.count_weights(sizes),), np.float32)
        require(self.weights_.flags.c_contiguous and self.weights_.flags.aligned, "weights_ is not contiguous")
        require_array(getattr(self, "gains_", np.zeros((n_layers, 2))), "gains_", (n_layers, 2), np.float64)
        require_array(getattr(self, "shared_", np.zeros(n_layers)), "shared_", (n_layers,), np.float64)
        require_array(getattr(self, "lifts_", np.zeros(n_layers)), "lifts_", (n_layers,), np.float64, 0)
        require_array(self.classes_, "classes_", (None,), np.generic)
        require_array(self.codes_, "codes_", (len(self.classes_), self.layer_sizes_[-1]), np.bool_)
        require(len(self.codes_) and self.codes_.any(axis=1).all(), "an object code has no unit on")
        require_array(np.array([self.input_scale_, self.sharpness_]), "the scales", (2,), np.floating, 0)

    def _check_loaded(self) -> None:
        require_array(self.weights_, "weights_", (None,), np.float32)
        require_array(self.history_, "history_", (None,), np.floating)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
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
