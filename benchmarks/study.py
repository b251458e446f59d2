"""The published study's protocol: random 70/30 splits of a bank file, with and without attribute selection.

python benchmarks/study.py bank-full.csv [--repeats 30] [--boosting-repeats 30]
python benchmarks/study.py bank-full.csv --tuning 3
"""

import argparse
import json
import subprocess
from pathlib import Path

from harness import MART, machine, markdown_table

from mining.classifiers import CLASSIFIERS


def compare(data, algorithms, repeats, *options):
    """Each algorithm's row of the leaderboard."""
    chosen = [word for algorithm in algorithms for word in ("-a", algorithm)]
    command = [*MART, "mine", "compare", "--data", data, "--target", "y", "--repeats", str(repeats), "--format", "json"]
    answer = subprocess.run([*command, *chosen, *options], stdout=subprocess.PIPE, check=True).stdout
    return {row["algorithm"]: row | {"splits": repeats} for row in json.loads(answer)}


def scores(row):
    return f"{row['auc']:.4f} ± {row['auc_sd']:.4f}", f"{row['accuracy']:.4f}"


def study(data, repeats, boosting_repeats):
    others = [name for name in CLASSIFIERS if name != "boosting"]
    whole, selected = (
        compare(data, others, repeats, *options) | compare(data, ["boosting"], boosting_repeats, *options)
        for options in ((), ("--select",))
    )
    rows = [
        (f"`{name}`", row["splits"], *scores(row), *scores(selected[name]))
        for name, row in sorted(whole.items(), key=lambda item: -item[1]["auc"])
    ]
    headings = ["Algorithm", "Splits", "AUC", "Accuracy", "AUC, selected", "Accuracy, selected"]
    return markdown_table(headings, rows)


def tuning(data, repeats):
    runs = {"defaults": (), "`--tune`": ("--tune",)}
    found = {name: compare(data, ["boosting"], repeats, *options)["boosting"] for name, options in runs.items()}
    rows = [(name, repeats, *scores(row)) for name, row in found.items()]
    return markdown_table(["`boosting`", "Splits", "AUC", "Accuracy"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=30)
    parser.add_argument("--boosting-repeats", type=int, default=30)
    parser.add_argument("--tuning", type=int, metavar="SPLITS", help="compare boosting with and without --tune instead")
    options = parser.parse_args()
    if options.tuning:
        print(tuning(options.data, options.tuning))
    else:
        print(study(options.data, options.repeats, options.boosting_repeats))
    print(f"\n{options.data.name}; {machine()}")


if __name__ == "__main__":
    main()
