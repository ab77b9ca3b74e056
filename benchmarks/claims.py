"""Print the Markdown tables of docs/results.md from the output directory of `statgrav reproduce --full`."""

import json
import sys
from itertools import groupby
from pathlib import Path

from harness import print_table_header, print_table_row

from statgrav.experiments.claims import evaluate_claims

if __name__ == "__main__":
    findings = json.loads(Path(sys.argv[1], "numbers.json").read_text(encoding="utf-8"))["findings"]
    for group, rows in groupby(evaluate_claims(findings), key=lambda row: row["group"]):
        print(f"\n### {group.capitalize()}")
        print_table_header("claim", "test", "median", "range", "untrained", "holds")
        for row in rows:
            verdict = f"**{'yes' if row['holds'] else 'no'}**, {row['passed']}"
            claim = row["claim"] if row["paper"] == "ours" else f"{row['claim']} ({row['paper']})"
            print_table_row(claim, row["test"], row["ours"], row["spread"], row["reference"], verdict)
