"""`CauseModel` with its defaults, beside StepMix: sections of `python -m benchmarks.causes`."""

import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.causes_data import STANDARD, digits, leukaemia, level_numbers, splits
from benchmarks.causes_peers import best_classes, imputation_losses
from benchmarks.harness import print_table, timed
from sparsight import CauseModel
from sparsight.datasets import make_causes

cpu = partial(timed, clock=time.process_time)


def default_model(*sizes, **settings):
    return CauseModel(*sizes, **{"random_state": 0, "n_jobs": 1, **settings})


def shape_of(model):
    return f"{model.n_components_}, {model.n_groups_}" + f", {model.rule_}" * (model.n_components_ > 0)


def lead(differences, digits=2):
    return f"{differences.mean():+.{digits}f} ± {differences.std() / len(differences) ** 0.5:.{digits}f}"


def level_chances(model, frame):
    """`predict_cells`, with the chance of a no before that of each yes."""
    chances, columns, at = model.predict_cells(frame), [], 0
    for dtype, size in zip(frame.dtypes, level_numbers(frame[:1])[1], strict=True):
        is_category = dtype == "category"
        columns += [chances[:, at : at + size]] if is_category else [1 - chances[:, [at]], chances[:, [at]]]
        at += size if is_category else 1
    return np.hstack(columns)


def on_two_cores(model, rows):
    """The wall-clock and the CPU seconds of a fit."""
    start = time.process_time()
    return timed(partial(model.set_params(n_jobs=2).fit, rows))[0], time.process_time() - start


def density():
    def row(name):
        (*learned, test), model = splits(name), default_model()
        wall, seconds = on_two_cores(model, pd.concat(learned))
        return [name, f"{model.score(test):.2f}", shape_of(model), f"{wall:.0f}", f"{seconds:.0f}"]

    header = ["Table", "Test nats", "Causes, groups, rule", "Seconds on two cores", "CPU seconds"]
    print_table("Five standard tables", header, map(row, STANDARD))


def density_peer():
    def row(name):
        peers, seconds, most = best_classes(name, True)
        peer = peers["likelihood"]
        return [name, f"{peer.score_samples(splits(name)[2]).mean():.2f}", len(peer.shares), most, f"{seconds:.0f}"]

    print_table(
        "StepMix on those tables", ["Table", "Test nats", "Classes", "Most tried", "CPU seconds"], map(row, STANDARD)
    )


def studies():
    def row(name):
        *learned, test = splits(name)
        peers, (seconds, model) = best_classes(name, False)[0], cpu(partial(default_model().fit, pd.concat(learned)))
        scores, losses = model.score_samples(test), imputation_losses(partial(level_chances, model), test, 2)
        peer_scores, peer_losses = (
            peers["likelihood"].score_samples(test),
            imputation_losses(peers["imputation"].level_chances, test, 2),
        )
        sizes = " and ".join(str(len(peer.shares)) for peer in peers.values())
        ours = shape_of(model), f"{seconds:.0f}", f"{scores.mean():.2f}", lead(scores - peer_scores)
        return [name, *ours, f"{losses.mean():.4f}", lead(peer_losses - losses, 4), sizes]

    header = [
        "Table",
        "Causes, groups, rule",
        "CPU seconds",
        "Test nats",
        "Lead",
        "Imputation loss",
        "Lead",
        "StepMix classes",
    ]
    names = "dna", "mushrooms", "house votes", "thanksgiving", "pan-genome", "groceries", "aml"
    print_table("Smaller tables, with categories and gaps", header, map(row, names))


def classes():
    (lesions, published), peer = leukaemia(), best_classes("aml", False)[0]["likelihood"]
    model = default_model().fit(lesions)
    found = np.hstack([model.transform(lesions), model.predict_proba(lesions)]), peer.predict_proba(lesions)
    rows = [
        [name, size, *(f"{max(roc_auc_score(published == name, unit) for unit in units.T):.2f}" for units in found)]
        for name, size in published.value_counts().items()
    ]
    header = ["Published class", "Patients", f"CauseModel ({shape_of(model)})", f"StepMix ({len(peer.shares)} classes)"]
    print_table("The published classes of leukaemia", header, rows)


def planted():
    def row(n_causes, n_groups, rule):
        fits = [
            default_model(random_state=seed).fit(make_causes(1000, n_causes, n_groups, rule, random_state=seed).rows)
            for seed in range(10)
        ]
        truth = f"{n_causes}, {n_groups}" + f", {rule}" * (n_causes > 0)
        wrong = [shape_of(fit) for fit in fits if shape_of(fit) != truth]
        return [truth, 10 - len(wrong), "; ".join(wrong)]

    shapes = (0, 4, "or"), (5, 1, "or"), (5, 1, "max"), (4, 3, "or"), (4, 3, "max")
    print_table(
        "Planted tables",
        ["Causes, groups, rule", "Right in 10 seeds", "Other choices"],
        (row(*shape) for shape in shapes),
    )


def grouped_digits():
    model = default_model(64, "auto", "or")
    wall, _ = on_two_cores(model, digits("train")[:40_000])
    row = [shape_of(model), f"{wall:.0f}", f"{model.score(digits('test')):.1f}"]
    print_table("MNIST with groups", ["Causes, groups, rule", "Seconds on two cores", "Test nats"], [row])
