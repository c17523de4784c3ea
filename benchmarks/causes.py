"""Binary Maximal Causes beside StepMix and scikit-learn: `python -m benchmarks.causes [section ...]`.

Times are CPU seconds on one core, except in `cores` and `retail`. Settings are chosen on validation rows, and figures
are reported on test rows. Needs the `bench` extra, and SPARSIGHT_DATA for the tables.
"""

import os
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.impute import KNNImputer
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits

from benchmarks.harness import in_fresh_process, print_table, run_sections, timed
from sparsight import BinaryMaximalCauses
from sparsight.causes import select_causes
from sparsight.datasets import load_mnist, make_bars
from sparsight.datasets.bars import bars_found
from sparsight.io import read_table

cpu = partial(timed, clock=time.process_time)


def causes(n_components=8, **settings):
    return BinaryMaximalCauses(n_components, **{"random_state": 0, "n_jobs": 1, **settings})


def latent_classes(n_classes, rows, **settings):
    from stepmix import StepMix

    measurement = "bernoulli_nan" if np.isnan(rows).any() else "bernoulli"
    with warnings.catch_warnings(action="ignore"):  # that it has not converged
        return StepMix(n_classes, measurement=measurement, random_state=0, progress_bar=0, **settings).fit(rows)


@cache
def digits(split):
    images = load_mnist(split).images
    return (images.reshape(len(images), -1) > 127).astype(np.uint8)


def table(name, **options):
    return read_table(Path(os.environ["SPARSIGHT_DATA"]) / "tables" / name, **options).values


def one_iteration(model, rows, **settings):
    """A job that makes one full-batch step from a fitted model, checking and packing the rows included."""
    stepper = clone(model).set_params(batch_size=None, **settings)
    vars(stepper).update({name: value for name, value in vars(model).items() if name.endswith("_")})
    return lambda: stepper.partial_fit(rows)


def mnist():
    train, test = digits("train")[:40_000], digits("test")
    peer_time, peer = cpu(partial(latent_classes, 64, train.astype(float), max_iter=40))
    rows = [["StepMix, 64 classes, 40 iterations", f"{peer_time:.1f}", f"{peer.score(test.astype(float)):.1f}", ""]]
    for seed in range(3):
        seconds, model = cpu(partial(causes(64, random_state=seed).fit, train))
        rows.append(
            [f"sparsight, seed {seed}", f"{seconds:.1f}", f"{model.score(test):.1f}", f"{peer_time / seconds:.1f}x"]
        )
    print_table("Default fit, 40,000 digits, 64 causes", ["System", "Seconds", "Test nats", "Faster"], rows)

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
    train, rows = digits("train")[:40_000], []
    (one, model), (two, _) = (timed(partial(causes(64, n_jobs=n_jobs).fit, train)) for n_jobs in (1, 2))
    rows.append(["Default fit", f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}x"])
    one, two = (timed(one_iteration(model, train, n_jobs=n_jobs), 2)[0] for n_jobs in (1, 2))
    rows.append(["One full iteration", f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}x"])
    print_table("Two cores, 40,000 digits, wall-clock seconds", ["Job", "One core", "Two cores", "Gain"], rows)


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


def hide(rows, seed):
    is_hidden = (np.random.default_rng(seed).random(rows.shape) < 0.3) & ~np.isnan(rows)
    return np.where(is_hidden, np.nan, rows), is_hidden


def log_loss(filled, truth, is_hidden):
    return -np.mean(np.log(np.where(truth == 1, filled, 1 - filled)[is_hidden]))


def class_imputer(n_classes, train):
    settings = {"max_iter": 20} if train.size > 1e6 else {"max_iter": 100, "n_init": 3}
    parameters = latent_classes(n_classes, train, **settings).get_parameters()
    chances = parameters["measurement"]["pis"].clip(1e-4, 1 - 1e-4)

    def impute(rows):
        joint = (rows == 1) @ np.log(chances.T) + (rows == 0) @ np.log1p(-chances.T)
        return softmax(joint + np.log(parameters["weights"]), axis=1) @ chances

    return impute


def best_loss(imputers, blends, train, validation, test):
    """The test loss of the imputer, and the share of the column means blended in, that do best in validation."""
    means = (np.nansum(train, axis=0) + 0.5) / (np.sum(~np.isnan(train), axis=0) + 1)
    (gapped, is_hidden), trials = hide(validation, 1), []
    for size, impute in imputers.items():
        filled = impute(gapped)
        trials += [(log_loss((1 - b) * filled + b * means, validation, is_hidden), size, b) for b in blends]
    (_, size, blend), (gapped, is_hidden) = min(trials), hide(test, 2)
    return log_loss((1 - blend) * imputers[size](gapped) + blend * means, test, is_hidden), size


def imputation_losses(splits, n_neighbours, n_classes, n_causes):
    # The peers predict exactly 0 and 1, so they may lean toward the column means. Ours goes as it is.
    blends = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
    systems = (
        (lambda _, train: np.zeros_like, [0], [1]),
        (lambda k, train: KNNImputer(n_neighbors=k, weights="distance").fit(train).transform, n_neighbours, blends),
        (class_imputer, n_classes, blends),
        (lambda k, train: causes(k).fit(train).set_params(n_candidates=12).impute, n_causes, [0]),
    )
    for make, sizes, shares in systems:
        results = [best_loss({size: make(size, split[0]) for size in sizes}, shares, *split) for split in splits]
        losses, chosen = zip(*results, strict=True)
        yield f"{np.mean(losses):.4f}" + (f" ({np.median(chosen):g})" if any(chosen) else "")


def imputation():
    train, test = digits("train").astype(float), digits("test").astype(float)
    votes = table("house-votes-84.data", label="1").astype(float)
    folds = np.array_split(np.random.default_rng(0).permutation(votes), 5)
    rotations = [folds[at:] + folds[:at] for at in range(5)]
    baskets = np.random.default_rng(0).permutation(table("groceries.csv").toarray().astype(float))
    data = {
        "MNIST, 10,000 digits": ([(train[:10_000], train[-100:], test[:300])], (10, 20, 40), (128, 256), (320,)),
        "House votes, 5 folds": (
            [(np.vstack(parts[2:]), *parts[:2]) for parts in rotations],
            *((5, 10, 20, 40), (2, 3, 4, 6, 8), (2, 3, 4, 6, 8)),
        ),
        "Groceries": ([(baskets[:7000], baskets[7000:7800], baskets[7800:])], (1000,), (4, 8, 12), (4, 8, 16)),
    }
    rows = [[name, *imputation_losses(*settings)] for name, settings in data.items()]
    header = ["Data", "Column means", "KNNImputer (neighbours)", "StepMix (classes)", "sparsight (causes)"]
    print_table("Log loss on the 30% of test cells that were hidden", header, rows)


def density():
    rows = []
    for name, counts in (("nltcs", (8, 16, 32)), ("plants", (32, 64, 128)), ("dna", (4, 16, 64))):
        train, validation, test = (table(f"{name}.{split}.data") for split in ("train", "valid", "test"))
        fits = [cpu(partial(causes(count).fit, train)) for count in counts]
        seconds, model = max(fits, key=lambda fit: fit[1].score(validation))
        rows.append([name, model.n_components, f"{seconds:.1f}", f"{model.score(test):.2f}"])
    print_table("Density estimation, standard splits", ["Data", "Causes", "Seconds a fit", "Test nats"], rows)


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
    causes(2).fit(np.eye(3)).transform(np.eye(3))  # loads or compiles the kernels
    with threadpool_limits(1):
        run_sections(mnist, cores, bars, selection, imputation, density, retail)
