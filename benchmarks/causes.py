"""The estimators of causes beside StepMix and scikit-learn: `python -m benchmarks.causes [section ...]`.

Times are CPU seconds on one core, except in `cores` and `retail`. Settings are chosen on validation rows, and figures
are reported on test rows. Needs the `bench` extra, and SPARSIGHT_DATA for the tables.
"""

import time
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.impute import KNNImputer
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits

from benchmarks.causes_choice import (
    classes,
    cpu,
    default_model,
    density,
    density_peer,
    grouped_digits,
    level_chances,
    planted,
    studies,
)
from benchmarks.causes_data import digits, leukaemia, path_of, splits
from benchmarks.causes_evidence import coverage, false_positives, noise, seeds
from benchmarks.causes_peers import GOALS, imputation_losses, kept, search
from benchmarks.harness import in_fresh_process, print_table, run_sections, timed
from sparsight import BinaryMaximalCauses
from sparsight.causes import select_causes
from sparsight.datasets import make_bars, make_causes
from sparsight.datasets.bars import bars_found
from sparsight.io import read_table


def causes(n_components=8, **settings):
    return BinaryMaximalCauses(n_components, **{"random_state": 0, "n_jobs": 1, **settings})


def table(name):
    return read_table(path_of(name)).values


def one_iteration(model, rows, **settings):
    """A job that makes one full-batch step from a fitted model, checking and packing the rows included."""
    stepper = clone(model).set_params(batch_size=None, **settings)
    vars(stepper).update({name: value for name, value in vars(model).items() if name.endswith("_")})
    return lambda: stepper.partial_fit(rows)


def mnist():
    train, test, rows = digits("train")[:40_000], digits("test"), []
    for seed in range(2):
        seconds, model = cpu(partial(causes(64, random_state=seed).fit, train))
        rows.append([seed, f"{seconds:.1f}", f"{model.score(test):.1f}"])
    print_table("Default fit, 40,000 digits, 64 causes", ["Seed", "CPU seconds", "Test nats"], rows)

    floats = train.astype(np.float32)
    jobs = {
        "sparsight, 8 candidates": one_iteration(model, train),
        'sparsight, 8 candidates, search="rank"': one_iteration(model, train, search="rank"),
        "BernoulliRBM, its default batch of 10": partial(BernoulliRBM(64, n_iter=1).fit, floats),
        "BernoulliRBM, batch of 200": partial(BernoulliRBM(64, n_iter=1, batch_size=200).fit, floats),
    }
    rows = [[name, f"{1e6 * cpu(job, 2)[0] / len(train):.1f}"] for name, job in jobs.items()]
    print_table("One pass over those digits, 64 hidden units", ["System", "µs per digit"], rows)


def cores():
    jobs = {
        "CauseModel, baudio": (default_model(), pd.concat(splits("baudio")[:2])),
        "CauseModel, aml": (default_model(), leukaemia()[0]),
        "BinaryMaximalCauses, 40,000 digits": (causes(64), digits("train")[:40_000]),
    }
    rows = []
    for name, (model, train) in jobs.items():
        one, two = (timed(partial(model.set_params(n_jobs=n_jobs).fit, train))[0] for n_jobs in (1, 2))
        rows.append([name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}x"])
    print_table("Two cores, wall-clock seconds", ["Default fit", "One core", "Two cores", "Gain"], rows)


def wide():
    rows = []
    for n_columns in (500, 5000):
        train = make_causes(2000, 8, n_columns=n_columns, random_state=0).rows
        rows.append(
            [
                f"2,000 x {n_columns:,}",
                *(f"{cpu(partial(model.fit, train))[0]:.1f}" for model in (causes(8), default_model(8, 1, "or"))),
            ]
        )
    print_table(
        "A dense table at ten times the width", ["Table", "BinaryMaximalCauses(8)", 'CauseModel(8, 1, "or")'], rows
    )


def bars():
    def succeeds(kind, seed):
        images, truth = make_bars(1000, kind, seed)
        return bars_found(causes(len(truth), random_state=seed).fit(images).components_, truth).all()

    rows = []
    for kind in ("plain", "noisy", "overlapping"):
        seconds, found = cpu(lambda kind=kind: sum(succeeds(kind, seed) for seed in range(100)))
        rows.append([kind, found, f"{seconds / 100:.2f}"])
    print_table("Bars, 1,000 images, defaults", ["Test", "Runs of 100 that find every bar", "Seconds a run"], rows)


def selection():
    def choose(seed):
        return select_causes(make_bars(1000, "noisy", seed)[0], causes(random_state=seed)).n_components

    seconds, chosen = cpu(lambda: [choose(seed) for seed in range(10)])
    row = [" ".join(map(str, chosen)), f"{seconds / 10:.1f}"]
    print_table("Choosing the number of noisy bars, which is 10", ["Choices in 10 seeds", "Seconds a run"], [row])

    images, rows = make_bars(1000, "noisy", 0)[0], []
    for name, train, held_out in (
        ("Noisy bars", images[:750], images[750:]),
        ("nltcs", table("nltcs.train.data"), table("nltcs.valid.data")[:500]),
    ):
        for count in (10, 13, 16):
            model = causes(count).fit(train)
            rows.append(
                [name, count, *(f"{model.set_params(n_candidates=k).score(held_out):.4f}" for k in (8, 12, 16))]
            )
    header = ["Held-out rows", "Causes", "8 candidates", "12, as in selection", "All states"]
    print_table("The bound beside enumeration, in nats", header, rows)


def digit_splits():
    train, test = digits("train").astype(float), digits("test").astype(float)
    return [pd.DataFrame(rows) for rows in (train[:10_000], train[-300:], test[:300])]


@kept
def digit_classes(sizes):
    return search(*digit_splits()[:2], sizes, {"imputation": GOALS["imputation"]}, max_iter=20)[0]["imputation"]


def imputation():
    (train, validation, test), sizes = digit_splits(), (160, 320)
    both, means = pd.concat([train, validation]), (train.sum() + 0.5) / (len(train) + 1)

    def loss(chances, rows=test, seed=2):
        return imputation_losses(chances, rows, seed).mean()

    def neighbours(rows, count, blend):
        def chances(gapped):  # they predict exactly 0 and 1, so they lean toward the column means
            yes = (1 - blend) * KNNImputer(n_neighbors=count, weights="distance").fit(rows).transform(
                gapped
            ) + blend * means.to_numpy()
            return np.stack([1 - yes, yes], axis=2).reshape(len(yes), -1)

        return chances

    def ours(rows, count):
        return partial(level_chances, causes(count).fit(rows).set_params(n_candidates=12))

    settings = min(
        ((count, blend) for count in (10, 20, 40) for blend in (0.003, 0.03)),
        key=lambda pair: loss(neighbours(train, *pair), validation[:100], 1),
    )
    fits, peer = {count: ours(train, count) for count in sizes}, digit_classes(sizes)
    chosen = min(fits, key=lambda count: loss(fits[count], validation, 1))
    rows = [
        ["KNNImputer", f"{settings[0]} neighbours", f"{loss(neighbours(both, *settings)):.4f}"],
        ["StepMix", f"{len(peer.shares)} classes", f"{loss(peer.level_chances):.4f}"],
        ["BinaryMaximalCauses", f"{chosen} causes", f"{loss(fits[chosen]):.4f}"],
    ]
    print_table("Filling in digits", ["System", "Size", "Log loss"], rows)


def fit_retail():
    start = time.perf_counter()
    model = causes(32, n_jobs=2).fit(table("retail.dat"))
    return time.perf_counter() - start, model.n_iter_


def retail():
    megabytes, (seconds, n_passes) = in_fresh_process(fit_retail)
    title = "retail.dat, 88,162 x 16,470, 32 causes, two cores, reading included"
    print_table(title, ["Wall-clock seconds", "Passes", "Peak MB"], [[f"{seconds:.1f}", n_passes, f"{megabytes:.0f}"]])

    baskets, rows = sparse.coo_array(table("retail.dat")[:40_000]), []
    is_rare = baskets.sum(axis=0)[baskets.col] < 40
    for copies in (1, 4):  # the same baskets, with each rare item split into several rarer ones
        columns = baskets.col + is_rare * (baskets.row % copies) * baskets.shape[1]
        wide = sparse.csr_array((baskets.data, (baskets.row, columns)), (40_000, copies * baskets.shape[1]))
        model = causes(32, repair=False, max_iter=2).fit(wide)
        rows.append([f"{wide.shape[1]:,}", f"{1e6 * cpu(one_iteration(model, wide))[0] / wide.shape[0]:.0f}"])
    print_table("A pass as the table widens", ["Columns", "µs per basket"], rows)


if __name__ == "__main__":
    for model in (causes(2), default_model(1, 2)):  # loads or compiles the kernels
        model.fit(np.eye(9)).transform(np.eye(9))
    with threadpool_limits(1):
        run_sections(
            *(
                density,
                density_peer,
                studies,
                classes,
                planted,
                grouped_digits,
                noise,
                coverage,
                false_positives,
                seeds,
            ),
            *(mnist, bars, selection, imputation, retail, wide, cores),
        )
