"""Time statgrav against the paper's algorithm as written, at 16 cells and c = 8. Takes about 10 minutes.

Every fit runs alone in a fresh process, so its time includes tracing. Prints Markdown tables, and draws
docs/images/race.png. Arguments replace the budgets of 3, 6 and 9 seconds.
"""

import sys
from pathlib import Path

import numpy as np
from harness import (
    compute_msres,
    create_process_pool,
    format_msres,
    measure_wall_time,
    print_table_header,
    print_table_row,
)

import statgrav as sg
from statgrav.show.style import BLUE, VERMILION, figure, render_png
from statgrav.utils.io import write_file_atomically

SEEDS, BUDGETS = range(5), (3, 6, 9)
BASELINE_SECONDS, SNAPSHOT_FRACTIONS = 300, np.array([0.01, 0.03, 0.1, 0.3, 0.6, 1])
SAMPLE_COUNT, BASELINE_SAMPLE_COUNT = 2**14, 2**18  # the baseline has no importance sampling

train, test = sg.majorana_chain(16, 8).split()


def run_baseline():
    from baseline import train_baseline

    models = train_baseline(train, BASELINE_SECONDS, fractions=SNAPSHOT_FRACTIONS)
    return np.array(
        [
            compute_msres(model, train, test, BASELINE_SAMPLE_COUNT if model is models[-1] else SAMPLE_COUNT)
            for model in models
        ]
    )


def run_statgrav(seconds, seed):
    fit, wall_time = measure_wall_time(
        lambda: sg.fit(train, "scalar", seed=seed, seconds=seconds, progress=False)
    )
    return wall_time, compute_msres(fit.model, train, test, SAMPLE_COUNT)


def plot_comparison(baseline_msres, wall_times, msres):
    fig, axes = figure(3, size=(3.6, 3.4), sharey=True)
    titles = "one interval (trained)", "two intervals (held out)", "three intervals (never trained)"
    for ax, title, baseline_curve, curve in zip(
        axes, titles, baseline_msres.T, np.transpose(msres), strict=True
    ):
        ax.loglog(
            SNAPSHOT_FRACTIONS * BASELINE_SECONDS,
            baseline_curve,
            "s-",
            color=VERMILION,
            label="the paper's algorithm",
        )
        ax.loglog(wall_times, curve, "o-", color=BLUE, label="statgrav, worst of five seeds")
        ax.set(title=title, xlabel="wall time (s)")
    axes[0].set_ylabel("MSRE")
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    write_file_atomically(Path(__file__).parents[1] / "docs" / "images" / "race.png", render_png(fig))


if __name__ == "__main__":
    with create_process_pool() as pool:
        baseline_msres = pool.submit(run_baseline).result()
        print_table_header("fit", "wall time", "MSRE", "beats the baseline")
        print_table_row(
            "the paper's algorithm", f"{BASELINE_SECONDS} s", format_msres(baseline_msres[-1]), ""
        )
        wall_times, msres = [], []
        for seconds in map(int, sys.argv[1:] or BUDGETS):
            times, results = zip(*pool.map(run_statgrav, [seconds] * len(SEEDS), SEEDS), strict=True)
            worst = np.max(results, axis=0)
            wall_times.append(max(times))
            msres.append(worst)
            speedup = (
                f"{BASELINE_SECONDS / wall_times[-1]:.0f} times sooner"
                if (worst <= baseline_msres[-1]).all()
                else "no"
            )
            print_table_row(
                f"`seconds={seconds}`",
                f"{wall_times[-1]:.1f} s",
                format_msres(worst),
                speedup,
            )
    plot_comparison(baseline_msres, wall_times, msres)
