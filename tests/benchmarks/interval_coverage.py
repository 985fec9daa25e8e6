"""How often the 95% intervals hold the truth, on dialogues as long as API-Bank's. Give it API-Bank's folder."""

import sys
from itertools import product
from pathlib import Path

import numpy as np

from goldcall.scoring.stats import Change, Cluster, paired_interval, wilson_interval
from goldcall.suites.api_bank.dataset import ApiBankFiles

TRIALS = 2000
ACCURACIES, CORRELATIONS = (0.1, 0.5, 0.7, 0.9, 0.97), (0.01, 0.3, 0.6, 0.95)
FIXED_AND_REGRESSED = ((0.02, 0), (0.05, 0.01), (0.1, 0.1), (0.2, 0.05), (0.3, 0.3), (0.5, 0.05), (0.9, 0))
SHARED = (0, 0.7, 1)
"""The chance that a step changes as its dialogue does."""


def score_coverage(chance, sizes, truth, correlation):
    weight = 1 / correlation - 1
    totals = chance.binomial(sizes, chance.beta(truth * weight, (1 - truth) * weight, (TRIALS, len(sizes))))
    bounds = (wilson_interval([*map(Cluster, sizes, row, row)]) for row in totals.tolist())
    return np.mean([low <= truth <= high for low, high in bounds])


def paired_coverage(chance, sizes, fixed, regressed, shared):
    own, common = chance.random((TRIALS, sum(sizes))), np.repeat(chance.random((TRIALS, len(sizes))), sizes, axis=1)
    draws = np.where(chance.random(own.shape) < shared, common, own)
    totals = np.add.reduceat((draws < fixed) * 1 - (draws > 1 - regressed), np.cumsum([0, *sizes[:-1]]), axis=1)
    bounds = (paired_interval([*map(Change, sizes, row)], padded=True) for row in totals.tolist())
    return np.mean([low <= fixed - regressed <= high for low, high in bounds])


def main(folder):
    data, chance = ApiBankFiles(Path(folder)), np.random.default_rng(0)
    levels = {
        level: [len(dialogue.calls) for dialogue in data.dialogues(level) if dialogue.calls] for level in (1, 2, 3)
    }
    whole = [size for sizes in levels.values() for size in sizes]
    samples = {f"`--limit {n}`": [whole[at * len(whole) // n] for at in range(n)] for n in (10, 20)}
    print("| Sample | Dialogues | Score: mean | worst | Difference: mean | worst |\n|---|--:|--:|--:|--:|--:|")
    for name, sizes in (samples | {"level 2": levels[2], "level 3": levels[3], "all": whole}).items():
        scores = [score_coverage(chance, sizes, *case) for case in product(ACCURACIES, CORRELATIONS)]
        pairs = [
            paired_coverage(chance, sizes, *change, shared) for change, shared in product(FIXED_AND_REGRESSED, SHARED)
        ]
        figures = " | ".join(f"{measure(coverages):.1%}" for coverages in (scores, pairs) for measure in (np.mean, min))
        print(f"| {name} | {len(sizes)} | {figures} |")


if __name__ == "__main__":
    main(sys.argv[1])
