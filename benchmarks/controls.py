"""The holographic model against entanglement links and tensor cross interpolation. Prints Markdown tables.

Name the tables to make: cross, models. Both score three-interval classes that the method has not seen.
"""

import sys
from functools import partial

import numpy as np
import teneva
from harness import format_msres, print_table_header, print_table_row

import statgrav as sg
from statgrav.data.symmetry import compute_class_keys

STATES = {
    "Majorana ring, L=16, c=8": partial(sg.majorana_chain, 16, 8),
    "Heisenberg, L=16": partial(sg.xxz_chain, 16),
    "critical Ising spins, L=16": partial(sg.ising_chain, 16),
    "open Heisenberg, L=14": partial(sg.xxz_chain, 14, periodic=False),
}
TARGET_MSRES = 1e-2, 1e-3
CROSS_SEEDS, MAX_RANK = 5, 16
TWO_INTERVAL_FRACTIONS = 0.2, 0.75


def run_cross(data, entropies, rank, seed, on_entropy):
    "TT-cross of a fixed `rank` on the entropy or the purity: the classes that it asked for, and its MSRE."
    keys = set()

    def evaluate(indices):
        masks = indices.astype(bool)
        class_keys = compute_class_keys(data.chain, data.symmetry, masks).tolist()
        for key, mask in zip(class_keys, masks, strict=True):
            if key not in entropies:
                entropies[key] = data.entropy(np.flatnonzero(mask))
        keys.update(class_keys)
        values = np.array([entropies[key] for key in class_keys])
        return values if on_entropy else np.exp(-values)

    start = teneva.rand([2] * data.sites, rank, seed=seed)
    cores = teneva.cross(evaluate, start, nswp=1, dr_min=0, dr_max=0)
    test = data.select(3)
    is_unseen = ~np.isin(compute_class_keys(data.chain, data.symmetry, test.masks), list(keys))
    values = teneva.get_many(cores, test.masks[is_unseen].astype(int))
    with np.errstate(over="ignore"):
        errors = (np.exp(-values) if on_entropy else values) / test.purities[is_unseen] - 1
        return len(keys), np.mean(np.square(errors))


def print_cross_table():
    "For each target, the fewest classes of any rank and of either quantity, as medians over seeds."
    print_table_header("state", *(f"classes for an MSRE of {target:g}" for target in TARGET_MSRES))
    for name, build in STATES.items():
        data, entropies = build(), {}
        results = [
            np.median(
                [run_cross(data, entropies, rank, seed, on_entropy) for seed in range(CROSS_SEEDS)], axis=0
            )
            for rank in range(1, MAX_RANK + 1)
            for on_entropy in (True, False)
        ]
        counts = [[count for count, msre in results if msre < target] for target in TARGET_MSRES]
        limit = f"over {max(count for count, _ in results):.0f}"
        print_table_row(name, *(f"{min(found):.0f}" if found else limit for found in counts))


def print_model_table():
    "Default fits to every class of one interval, and a fraction of those of two."
    print_table_header("state", "classes", "MSRE of the bulk", "MSRE of the links")
    for name, build in STATES.items():
        data = build()
        test = data.select(3)
        for fraction in TWO_INTERVAL_FRACTIONS:
            train, _ = data.split(1 - fraction)
            models = sg.fit(train, progress=False).model, sg.fit_entanglement_links(train)
            scores = (format_msres(model.score(test).values()) for model in models)
            print_table_row(name, len(np.unique(train.classes)), *scores)


if __name__ == "__main__":
    tables = {"cross": print_cross_table, "models": print_model_table}
    for table in sys.argv[1:] or tables:
        tables[table]()
