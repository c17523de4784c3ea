"""Sparse coding beside SPAMS, scikit-learn and NumPy: `python -m benchmarks.coding [section ...]`.

Everything goes through the public API, in float32. Times are CPU seconds on one core, except in `cores`. Settings are
chosen on validation patches, and errors are reported on other views. Needs the `bench` extra and COIL-20.
"""

# ruff: noqa: E402
import os
from pathlib import Path

# The OpenBLAS inside SPAMS picks a slow kernel on processors newer than itself. It reads this when it is loaded.
_FLAGS = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
if "avx2" in _FLAGS:
    os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX" if "avx512f" in _FLAGS else "Haswell")

import time
import warnings
from functools import cache, partial

import numpy as np
import spams
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from skimage import data as photographs
from sklearn.decomposition import MiniBatchDictionaryLearning
from threadpoolctl import threadpool_limits

from benchmarks.harness import print_table, run_sections, timed
from sparsight import SparseDictionary, sparse_encode
from sparsight.datasets import load_coil20
from tests.coding.naive import atoms_found, planted

N_ATOMS = 196
cpu = partial(timed, clock=time.process_time)


def race(*jobs, rounds=11):
    """Each job's least time and its result. The jobs take turns, so that a busy moment hurts all alike."""
    results = [[cpu(job) for job in jobs] for _ in range(rounds)]
    return [min(column, key=lambda result: result[0]) for column in zip(*results, strict=True)]


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)).astype(np.float32)


def mse(signals, codes, dictionary):
    return float(np.mean((signals - codes @ dictionary) ** 2))


@cache
def patches():
    """Training, validation and test patches: 8x8, from the clipped Laplacian of different views of COIL-20."""
    coil, random = load_coil20(), np.random.default_rng(0)
    edges = (9 * (coil.images / 255 - ndimage.uniform_filter(coil.images / 255, (1, 3, 3)))).clip(-0.5, 0.5)

    def draw(views, count):
        windows = sliding_window_view(edges[views].astype(np.float32), (8, 8), axis=(1, 2))
        drawn = windows[tuple(random.integers(side, size=2 * count) for side in windows.shape[:3])].reshape(-1, 64)
        return drawn[(drawn**2).sum(axis=1) > 1e-3][:count]

    return draw(coil.poses % 5 > 2, 320_000), draw(coil.poses % 5 == 0, 4000), draw(coil.poses % 5 == 2, 20_000)


def train_spams(signals, n_atoms, n_rows, batchsize=512, **settings):
    steps = max(1, n_rows // batchsize)
    learned = spams.trainDL(
        signals.T, K=n_atoms, iter=steps, batchsize=batchsize, numThreads=1, verbose=False, **settings
    )
    return unit(np.ascontiguousarray(learned.T))


@cache
def common_dictionary():
    return train_spams(patches()[0], N_ATOMS, 100_000, lambda1=0.4, posAlpha=True)


def omp(signals, dictionary, **settings):
    return spams.omp(signals.T, dictionary.T, **{"eps": 1e-12, **settings}, numThreads=1)  # erratic with eps=0


def setting_for(n_nonzero, encode, low=1e-4, high=10.0):
    """By bisection, the penalty at which `encode(validation patches, penalty)` has `n_nonzero` on average."""
    signals = patches()[1][:1000]
    for _ in range(14):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if encode(signals, middle).nnz > n_nonzero * len(signals) else (low, middle)
    return high


def coding():
    signals, dictionary, rows = patches()[2], common_dictionary(), []
    encode = partial(sparse_encode, dictionary=dictionary, n_jobs=1)

    def lasso(some, penalty):
        return spams.lasso(some.T, dictionary.T, lambda1=penalty, pos=True, numThreads=1)

    for count in (3, 10):
        signed = setting_for(count, lambda some, penalty: encode(some, penalty=penalty))
        positive = setting_for(count, lambda some, penalty: encode(some, penalty=penalty, positive=True))
        fixed_omp, penalised_omp = partial(omp, L=count), partial(omp, lambda1=signed)
        for name, settings, peer, theirs in (
            (f"signed, {count} each", {"n_nonzero": count}, "omp", partial(fixed_omp, signals, dictionary)),
            (f"signed, {count} on average", {"penalty": signed}, "omp", partial(penalised_omp, signals, dictionary)),
            (
                f"non-negative, {count} on average",
                {"penalty": positive, "positive": True},
                "lasso",
                partial(lasso, signals, setting_for(count, lasso)),
            ),
        ):
            (our_time, ours), (their_time, codes) = race(partial(encode, signals, **settings), theirs)
            speeds = (f"{len(signals) / seconds:,.0f}" for seconds in (our_time, their_time))
            errors = (f"{mse(signals, z, dictionary):.5f} ({z.nnz / len(signals):.1f})" for z in (ours, codes.T))
            rows.append([name, f"spams.{peer}", *speeds, f"{their_time / our_time:.1f}x", *errors])
    header = ["Codes", "Peer", "Ours /s", "Peer /s", "Speed-up", "Our MSE (non-zeros)", "Peer's"]
    print_table(f"Coding 20,000 patches, 64x{N_ATOMS}", header, rows)


def shapes():
    random, rows = np.random.default_rng(0), []
    for n_features, n_atoms, count in ((20, 30, 5), (64, 196, 5), (144, 512, 10), (256, 1024, 10)):
        dictionary = unit(random.normal(size=(n_atoms, n_features)))
        pool = random.standard_normal((50_000, n_features), np.float32)
        sparse_encode(pool[:1], dictionary[::-1], n_nonzero=count)  # compiles
        row = [f"{n_features}x{n_atoms}, {count}"]

        def compare(signals, calls, rounds, fresh=False, dictionary=dictionary, count=count):
            used = [[dictionary[random.permutation(len(dictionary))] if fresh else dictionary] for _ in range(calls)]
            (ours, _), (theirs, _) = race(
                lambda: [sparse_encode(signals, *atoms, n_nonzero=count, n_jobs=1).nnz for atoms in used],
                lambda: [omp(signals, *atoms, L=count).nnz for atoms in used],
                rounds=rounds,
            )
            return f"{1000 * ours / calls:,.{3 if calls > 1 else 0}f} ms, {theirs / ours:.1f}x"

        row += [compare(pool[:1], 10, 5, fresh=True), compare(pool[:1], 100, 5), compare(pool[:100], 10, 5)]
        rows.append([*row, compare(pool, 1, 2)])
    header = ["Shape, non-zeros", "1 signal, new dictionary", "1 signal", "100", "50,000"]
    print_table("Our time for a call, and the speed-up over spams.omp", header, rows)


def large():
    random, rows = np.random.default_rng(0), []
    signals = random.standard_normal((10_000, 768), np.float32)
    sparse_encode(signals[:99, :9].copy(), signals[:9, :9].copy(), n_nonzero=3)  # compiles
    for count in (1000, 4000, 10_000):
        dictionary, some = unit(random.normal(size=(4096, 768))), signals[:count]
        first, again = (cpu(partial(sparse_encode, some, dictionary, n_nonzero=32, n_jobs=1)) for _ in range(2))
        theirs, codes = cpu(partial(omp, some, dictionary, L=32))
        ours = (f"{seconds:.2f} s, {theirs / seconds:.1f}x" for seconds, _ in (first, again))
        errors = (f"{mse(some, z, dictionary):.4f}" for z in (first[1], codes.T))
        rows.append([f"{count:,}", *ours, f"{theirs:.2f} s", *errors])
    header = ["Signals", "Ours, new dictionary", "Ours, again", "spams.omp", "Our MSE", "SPAMS's"]
    print_table("Coding with 4,096 random atoms of 768 values, 32 non-zeros", header, rows)


def judge(signals, dictionary, count, positive):
    """The error of plain orthogonal matching pursuit. Both sides code by the order-recursive kind instead."""
    support, residual = np.empty((len(signals), 0), int), signals
    for _ in range(count):
        correlations = residual @ dictionary.T
        scores = correlations if positive else np.abs(correlations)
        np.put_along_axis(scores, support, -np.inf, axis=1)
        support = np.column_stack([support, scores.argmax(axis=1)])
        chosen = dictionary[support]
        gram = chosen @ chosen.mT + 1e-6 * np.eye(support.shape[1], dtype=np.float32)
        values = np.linalg.solve(gram, chosen @ signals[..., None])
        residual = signals - ((values.clip(0) if positive else values).mT @ chosen)[:, 0]
    return float(np.mean(residual**2))


def train_ours(signals, n_rows, **settings):
    model = SparseDictionary(N_ATOMS, max_iter=1, random_state=0, n_jobs=1, **settings)
    return model.fit(signals[:n_rows]).components_


def train_sklearn(signals, n_rows, **settings):
    model = MiniBatchDictionaryLearning(
        N_ATOMS, max_iter=1, fit_algorithm="cd", tol=0, max_no_improvement=None, random_state=0, **settings
    )
    with warnings.catch_warnings(action="ignore"):
        return unit(model.fit(signals[:n_rows]).components_)


def fastest_to(goal, trainers, error):
    """The least time in which any trainer's dictionary reaches the validation error `goal`, and that dictionary.

    Each starts with as many rows as could beat the best time so far, and takes a fifth fewer while it succeeds.
    """
    best = np.inf, None
    for train in trainers:
        n_rows = min(125_000, 10_000 * best[0] / cpu(partial(train, 10_000))[0])
        while n_rows > 2000:
            seconds, dictionary = cpu(partial(train, int(n_rows)))
            if error(dictionary) > goal:
                break
            if seconds < 0.3:
                seconds = cpu(partial(train, int(n_rows)), 3)[0]
            best, n_rows = min(best, (seconds, dictionary), key=lambda result: result[0]), 0.8 * n_rows
    return best


def learning():
    (train, validation, test), rows = patches(), []
    train_ours(train, 2000)  # compiles
    for count, positive, penalties in ((3, True, (0.9, 0.6)), (3, False, (0.9, 0.6)), (10, False, (0.3, 0.2))):
        modes = [{"lambda1": penalty, "posAlpha": positive} for penalty in penalties]
        modes += [] if positive else [{"mode": 3, "lambda1": count}]
        peers = [partial(train_spams, train, N_ATOMS, batchsize=size, **mode) for size in (256, 1024) for mode in modes]
        ours = [
            partial(train_ours, train, n_nonzero=count, positive=positive, batch_size=size) for size in (1024, 2048)
        ]
        error = partial(judge, validation, count=count, positive=positive)
        goal = 1.01 * min(error(peer(100_000)) for peer in peers[: len(modes)])
        results = [fastest_to(goal, trainers, error) for trainers in (ours, peers)]
        results.append(cpu(partial(train_sklearn, train, 10_000, alpha=penalties[1], positive_code=positive)))
        cells = [f"{seconds:.3f} s ({judge(test, found, count, positive):.5f})" for seconds, found in results]
        name = f"{'non-negative' if positive else 'signed'}, {count}"
        rows.append([name, f"{goal:.5f}", *cells, f"{results[1][0] / results[0][0]:.1f}x"])
    header = [
        "Codes",
        "Goal",
        "Ours (test MSE)",
        "spams.trainDL",
        "scikit-learn, 10,000 patches",
        "Speed-up over SPAMS",
    ]
    print_table("Learning to within 1% of the validation error that SPAMS reaches with 100,000 patches", header, rows)


@cache
def photograph_patches():
    """Training, validation and test patches: 8x8 less their means, from three parts of six photographs."""
    random, names = np.random.default_rng(0), ("astronaut", "camera", "chelsea", "coffee", "coins", "rocket")
    greys = [np.atleast_3d(getattr(photographs, name)()).mean(axis=2, dtype=np.float32) / 255 for name in names]

    def draw(strips, count):
        """Strips 32 pixels high are dealt out in turn, so that no patch overlaps one of another set."""
        drawn = []
        for windows in (sliding_window_view(grey, (8, 8)) for grey in greys):
            tops = [top for top in range(len(windows)) if top % 32 <= 24 and top // 32 % 5 in strips]
            drawn.append(windows[random.choice(tops, count // 6), random.integers(windows.shape[1], size=count // 6)])
        rows = random.permutation(np.concatenate(drawn).reshape(-1, 64))
        return rows - rows.mean(axis=1, keepdims=True)

    return draw((0, 2, 4), 120_000), draw((1,), 6000), draw((3,), 24_000)


def converged():
    rows = []
    train_ours(photograph_patches()[0], 2000)  # compiles
    for name, (train, validation, test), count, penalties in (
        ("Photographs", photograph_patches(), 3, (0.07, 0.15, 0.3)),
        ("Photographs", photograph_patches(), 10, (0.02, 0.05, 0.1)),
        ("COIL-20 edges", patches(), 5, (0.2, 0.4, 0.7)),
    ):
        seconds, model = cpu(partial(SparseDictionary(N_ATOMS, n_nonzero=count, random_state=0, n_jobs=1).fit, train))

        def error(signals, dictionary, count=count):
            return mse(signals, omp(signals, dictionary, L=count).T, dictionary)

        runs = []
        for mode in (*({"lambda1": penalty} for penalty in penalties), {"mode": 3, "lambda1": count}):
            peer = partial(train_spams, train, N_ATOMS, **mode)
            runs.append((mode, *cpu(partial(peer, int(4 * seconds * 20_000 / cpu(partial(peer, 20_000))[0])))))
        mode, their_seconds, theirs = min(runs, key=lambda run: error(validation, run[2]))
        errors = error(test, model.components_), error(test, theirs)
        cells = (
            f"{1000 * value:.4f} in {spent:.1f} s"
            for value, spent in zip(errors, (seconds, their_seconds), strict=True)
        )
        setting = "OMP" if "mode" in mode else f"lasso, {mode['lambda1']}"
        rows.append([name, count, *cells, setting, f"{errors[1] / errors[0] - 1:+.1%}"])
    header = ["Patches", "Non-zeros", "Ours, defaults", "spams.trainDL", "Its best mode", "Its error beside ours"]
    print_table("Test MSE x 1,000, when SPAMS has four times as long to learn", header, rows)


def focuss_in_numpy(signals, dictionary, lambda_max):
    """FOCUSS+ for a whole batch: one matrix product builds every system, and one call solves them."""
    (n_atoms, n_features), lengths = dictionary.shape, np.linalg.norm(signals, axis=1)
    atoms = dictionary.astype(signals.dtype) / n_atoms**0.5
    outer, codes = (atoms[:, :, None] * atoms[:, None]).reshape(n_atoms, -1), signals @ np.linalg.pinv(atoms)
    for _ in range(15):
        weights = np.where(np.abs(codes) > 1e-15, np.abs(codes) ** 1.5, 0)  # subnormal numbers would slow it down
        lam = lambda_max * (1 - np.minimum(1, np.linalg.norm(signals - codes @ atoms, axis=1) / lengths))
        systems = weights @ outer
        systems[:, :: n_features + 1] += lam[:, None] + 1e-10
        solved = np.linalg.solve(systems.reshape(-1, n_features, n_features), signals[..., None])[..., 0]
        codes = np.maximum(weights * (solved @ atoms.T), 0)
    return codes / n_atoms**0.5


def focuss():
    signals, dictionary, rows = patches()[2][:1000], common_dictionary(), []
    encode = partial(sparse_encode, dictionary=dictionary, method="focuss", positive=True, n_jobs=1)
    tuned = [setting_for(count, lambda some, value: encode(some, lambda_max=value)) for count in (3, 10)]
    for lambda_max in (*tuned, 2e-4):
        (ours, codes), (theirs, _) = race(
            partial(encode, signals, lambda_max=lambda_max),
            partial(focuss_in_numpy, signals[:200], dictionary, lambda_max),
            rounds=4,
        )
        textbook = focuss_in_numpy(signals.astype(float), dictionary, lambda_max) > 1e-4
        both = codes, encode(signals.astype(float), lambda_max=lambda_max)
        same = (f"{((z.toarray() > 1e-4) == textbook).all(axis=1).mean():.1%}" for z in both)
        speeds = f"{1000 / ours:,.0f}", f"{200 / theirs:,.0f}", f"{5 * theirs / ours:.1f}x"
        rows.append([f"{lambda_max:.2g}", f"{codes.nnz / len(signals):.1f}", *speeds, *same])
    header = ["λ_max", "Non-zeros", "Ours /s", "Batched NumPy /s", "Speed-up", "Textbook support", "In float64"]
    print_table("FOCUSS+, p = 0.5, 15 steps", header, rows)


def planted_codes():
    random, rows = np.random.default_rng(1000), []
    atoms = unit(random.normal(size=(256, 64)))
    methods = {}, {"method": "focuss"}, {"method": "focuss", "focuss_steps": 15}
    for noise in (0, 0.01, 0.05):
        for count in (2, 4, 8):
            truth = random.normal(size=(1000, 256)) * (random.random((1000, 256)).argsort(axis=1) < count)
            signals = (truth @ atoms + noise * random.normal(size=(1000, 64))).astype(np.float32)
            found = (sparse_encode(signals, atoms, n_nonzero=count, **method).toarray() != 0 for method in methods)
            rows.append([noise, count, *((support == (truth != 0)).all(axis=1).sum() for support in found)])
    header = ["Noise", "Non-zeros", "Greedy", "FOCUSS", "FOCUSS, 15 plain steps"]
    print_table("Planted codes over 64x256 atoms: supports recovered, of 1,000", header, rows)


def recovery():
    rows = []
    for n_features, n_atoms, n_signals, counts, n_runs in ((20, 30, 1000, (7, 7), 10), (64, 128, 10_000, (10, 15), 3)):
        for method in ("greedy", "focuss"):
            found, seconds = [], []
            for seed in range(1000, 1000 + n_runs):
                truth, signals = planted(n_features, n_atoms, n_signals, counts, seed)
                model = SparseDictionary(n_atoms, n_nonzero=counts[1], method=method, random_state=seed, n_jobs=1)
                seconds.append(cpu(partial(model.fit, signals))[0])
                found.append(atoms_found(truth, model.components_))
            summary = f"{np.mean(found):.1f}", min(found), f"{np.median(seconds):.2f}"
            rows.append([f"{n_features}x{n_atoms}", method, n_runs, *summary])
    header = ["Shape", "Method", "Runs", "Mean atoms found", "Worst", "Seconds"]
    print_table("Planted dictionaries, default settings; an atom is found at a cosine above 0.99", header, rows)


def cores():
    signals, dictionary, rows = np.tile(patches()[0], (3, 1)), common_dictionary(), []
    jobs = {
        "Coding 960,000 patches, 3 non-zeros": partial(sparse_encode, signals, dictionary, n_nonzero=3),
        "Coding 960,000 patches, 10 non-zeros": partial(sparse_encode, signals, dictionary, n_nonzero=10),
        "FOCUSS+, 20,000 patches": partial(sparse_encode, signals[:20_000], dictionary, method="focuss", positive=True),
        **{
            f"Learning, 10 non-zeros, batches of {size:,}": lambda n_jobs, size=size: SparseDictionary(
                N_ATOMS, n_nonzero=10, batch_size=size, max_iter=1, n_jobs=n_jobs
            ).fit(patches()[0])
            for size in (1024, 16_384)
        },
    }
    for name, job in jobs.items():
        one, two = np.min([[timed(partial(job, n_jobs=n))[0] for n in (1, 2)] for _ in range(3)], axis=0)
        rows.append([name, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}x"])
    print_table("Two cores, wall-clock seconds", ["Job", "One core", "Two", "Speed-up"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        run_sections(coding, shapes, large, learning, converged, focuss, planted_codes, recovery, cores)
