"""No sequence of calls leaves an estimator half changed, or a model file that will not open."""

import copy
import pickle
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test
from sklearn.base import clone

import sparsight
from sparsight._core.compute.runner import Runner
from tests.core.estimators import EXAMPLES

every_estimator = pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
variants = st.sampled_from([0, 1])


def state_of(model):
    return joblib.hash([model.get_params(), model._describe()])


def answer_or_refusal(example, model, variant):
    try:
        return example.answer(model, example.data(variant)[0])
    except ValueError:
        return None


def life_of(example, path):
    class Life(RuleBasedStateMachine):
        @initialize()
        def start(self):
            self.model, self.variant, self.saved = example.make().fit(*example.data(0)), 0, None

        def attempt(self, train, *data):
            before = state_of(self.model)
            try:
                train(*data)
            except ValueError:
                assert state_of(self.model) == before
                return False
            return True

        @rule(variant=variants)
        def fit(self, variant):
            if self.attempt(self.model.fit, *example.data(variant)):
                self.variant = variant
                assert state_of(self.model) == state_of(clone(self.model).fit(*example.data(variant)))

        @precondition(lambda self: hasattr(self.model, "partial_fit"))
        @rule()
        def partial_fit(self):
            self.attempt(self.model.partial_fit, *example.data(self.variant))

        @rule(variant=variants, further=st.booleans())
        def refused_fit(self, variant, further):
            first, *rest = example.data(variant)
            train = getattr(self.model, "partial_fit", self.model.fit) if further else self.model.fit
            assert not self.attempt(train, example.spoil(first), *rest)

        @rule(change=st.sampled_from([{name: value} for name, some in example.changes.items() for value in some]))
        def set_params(self, change):
            answer = answer_or_refusal(example, self.model.set_params(**change), self.variant)
            assert answer is None or np.isfinite(answer).all()

        @rule()
        def save(self):
            try:
                self.model.save(path)
            except ValueError:
                pass
            else:
                self.saved = self.variant, example.answer(self.model, example.data(self.variant)[0])
            if self.saved:
                variant, answer = self.saved
                np.testing.assert_array_equal(answer_or_refusal(example, sparsight.load(path), variant), answer)

        @precondition(lambda self: self.saved)
        @rule()
        def load(self):
            self.model, self.variant = sparsight.load(path).set_params(n_jobs=1), self.saved[0]

    return Life


@every_estimator
def test_random_lives(example):
    with tempfile.TemporaryDirectory() as folder:
        n_lives = 3 if example is EXAMPLES["objects"] else 15  # its fits take far longer
        few = settings(max_examples=n_lives, stateful_step_count=10)
        run_state_machine_as_test(life_of(example, Path(folder, "model.npz")), settings=few)


@every_estimator
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_fit_that_is_interrupted_at_its_very_end_changes_nothing(example, method, monkeypatch):
    model = example.make().set_params(random_state=np.random.RandomState(0)).fit(*example.data(0))
    method = method if hasattr(model, method) else "fit"
    data, before, leave, left = example.data(int(method == "fit")), state_of(model), Runner.__exit__, []

    def count(runner, *details):
        leave(runner, *details)
        left.append(runner)
        if len(left) == last:
            raise KeyboardInterrupt

    monkeypatch.setattr(Runner, "__exit__", count)
    last = None
    getattr(copy.deepcopy(model), method)(*data)
    last = 2 * len(left)
    with pytest.raises(KeyboardInterrupt):
        getattr(model, method)(*data)
    assert state_of(model) == before


@every_estimator
def test_a_fit_keeps_nothing_of_the_last(example):
    model = example.make().fit(*example.data(0))
    model.preprocessing_ = {"patch_size": [8, 8]}
    assert vars(model.fit(*example.data(1))).keys() == vars(example.make().fit(*example.data(1))).keys()


@every_estimator
def test_a_pickled_model_gives_the_same_answers(example):
    model, (inputs, *_) = example.make().fit(*example.data(0)), example.data(0)
    np.testing.assert_array_equal(
        example.answer(pickle.loads(pickle.dumps(model)), inputs), example.answer(model, inputs)
    )


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name != "objects"])
@pytest.mark.parametrize("change", [lambda array: array[..., :-1], lambda array: array[None], lambda _: "text"])
def test_an_assigned_array_never_reaches_a_kernel_unchecked(name, change):
    example = EXAMPLES[name]
    model = example.make().fit(*example.data(0))
    attribute = "weights_" if name == "network" else "components_"
    setattr(model, attribute, change(getattr(model, attribute)))
    with pytest.raises(ValueError, match=attribute):
        example.answer(model, example.data(0)[0])


def test_a_limit_holds_after_the_fit_too():
    example = EXAMPLES["network"]
    model = example.make().fit(*example.data(0)).set_params(n_steps=10**6)
    with pytest.raises(ValueError, match="'n_steps' parameter"):
        model.predict(example.data(0)[0])


def test_a_model_that_would_not_load_never_replaces_one_that_does(tmp_path):
    example, path = EXAMPLES["causes"], tmp_path / "model.npz"
    model = example.make().fit(*example.data(0))
    model.set_params(n_components=5).save(path)  # it takes effect at the next fit
    assert sparsight.load(path).components_.shape == (3, 25)
    model.components_ = model.components_[:, :4]
    with pytest.raises(ValueError, match="would not load again"):
        model.save(path)
    assert sparsight.load(path).components_.shape == (3, 25)
