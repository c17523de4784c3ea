"""Whether verdicts, intervals and associations can be trusted: sections of `python -m benchmarks.causes`."""

import numpy as np

from benchmarks.causes_choice import default_model, shape_of
from benchmarks.causes_data import groceries, leukaemia, survey, votes
from benchmarks.harness import print_table
from sparsight import BinaryMaximalCauses
from sparsight.datasets import make_causes

_SAME = 0.9  # the correlation between two units' memberships from which they count as the same


def shuffled(frame, n_rows, seed):
    """Some rows, with each column shuffled on its own."""
    rng = np.random.default_rng(seed)
    return (
        frame.sample(n_rows, random_state=rng)
        .reset_index(drop=True)
        .apply(lambda column: column.array[rng.permutation(n_rows)])
    )


def noise():
    def row(name, frame, n_rows):
        tables = [shuffled(frame, n_rows, seed) for seed in range(10)]
        empty = sum(
            shape_of(default_model(random_state=seed).fit(table)) == "0, 1" for seed, table in enumerate(tables)
        )
        if name == "thanksgiving":
            return [name, n_rows, f"{empty} of 10", ""]
        given = [BinaryMaximalCauses(2, random_state=0, n_jobs=1).fit(table).assess(table) for table in tables[:5]]
        marked = sum((model.causes_["verdict"] == "could be noise").sum() for model in given)
        return [name, n_rows, f"{empty} of 10", f"{marked} of 10"]

    lesions = leukaemia()[0]
    tables = [("aml", lesions, 60), ("aml", lesions, 300), ("aml", lesions, 1540), ("house votes", votes(), 435)]
    tables += [("thanksgiving", survey(), 400), ("groceries", groceries(), 4500)]
    header = ["Table", "Rows", "No structure found", "Of 2 causes asked for, marked as noise"]
    print_table("Shuffled real tables", header, (row(*table) for table in tables))


def coverage():
    def row(name, make, n_groups, rule):
        prevalences, weights = [], []
        for seed in range(10):
            table = make_causes(500, 3, n_groups, rule, n_columns=30, random_state=seed)
            model = make(random_state=seed, n_jobs=1).fit(table.rows).bootstrap(table.rows, 20)
            partners = np.corrcoef(table.causes.T, model.transform(table.rows).T)[:3, 3:].argmax(axis=1)
            causes, (low, high) = model.causes_.loc[partners], model.components_interval_[:, partners]
            prevalences += list(
                (causes["prevalence_low"] <= table.priors) & (table.priors <= causes["prevalence_high"])
            )
            weights += list(((low <= table.components) & (table.components <= high))[table.components > 0])
        return [name, *(f"{np.mean(hits):.0%} of {len(hits)}" for hits in (prevalences, weights))]

    models = [
        ("BinaryMaximalCauses", lambda **settings: BinaryMaximalCauses(3, **settings), 1, "max"),
        (
            "CauseModel, 2 groups, noisy-OR",
            lambda **settings: default_model(3, 2, "or", absence=False, **settings),
            2,
            "or",
        ),
    ]
    header = ["Model", "Prevalences covered", "Weights covered"]
    print_table("Coverage of 95% intervals", header, (row(*model) for model in models))


def false_positives():
    lesions, rng = leukaemia()[0], np.random.default_rng(0)
    model, size = default_model().fit(lesions), (len(lesions), 50)
    kinds = {
        "Normal": rng.normal(size=size),
        "Skewed": rng.lognormal(size=size),
        "Label of 50%": rng.random(size) < 0.5,
        "Label of 2%": rng.random(size) < 0.02,
    }
    found = {kind: model.associate(lesions, values) for kind, values in kinds.items()}
    rows = [
        [kind, len(tests), f"{(tests['p_value'] < 0.05).mean():.1%}", (tests["q_value"] < 0.05).sum()]
        for kind, tests in found.items()
    ]
    print_table("Associations with random covariates", ["Covariate", "Tests", "p < 0.05", "q < 0.05"], rows)


def stable_units(model, frame):
    is_stable = np.append(model.causes_["verdict"], model.groups_["verdict"]) == "stable"
    return np.hstack([model.transform(frame), model.predict_proba(frame)]).T[is_stable]


def is_among(units, others):
    return np.corrcoef(units, others)[: len(units), len(units) :].max(axis=1, initial=0) >= _SAME


def seeds():
    def row(name, frame):
        model = default_model().fit(frame)  # the choice takes no seed
        sets = [stable_units(model.set_params(random_state=seed).bootstrap(frame), frame) for seed in range(10)]
        agree = [sum(np.array_equal(first, second) for second in sets) for first in sets]
        usual, refits = (
            sets[np.argmax(agree)],
            [default_model().fit(frame.sample(frac=0.98, random_state=seed)) for seed in range(2)],
        )
        again = [
            is_among(usual, np.hstack([refit.transform(frame), refit.predict_proba(frame)]).T).sum() for refit in refits
        ]
        return [
            name,
            shape_of(model),
            len(usual),
            max(agree),
            "; ".join(map(shape_of, refits)),
            ", ".join(map(str, again)),
        ]

    header = [
        "Table",
        "Causes, groups",
        "Stable",
        "Seeds of 10 with that set",
        "Choices without 2% of the rows",
        "Stable ones found again",
    ]
    print_table(
        "How repeatable the answer is",
        header,
        (row(*table) for table in (("aml", leukaemia()[0]), ("thanksgiving", survey()))),
    )
