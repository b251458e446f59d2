"""Fit each classifier here and in Weka on one split of bank-full.csv, and print the comparison as Markdown.

Needs `apt-get install weka`. Both sides use their default settings, and time the fit alone:
not start-up, reading the file or prediction.
"""

import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import markdown_table, part_parser, progress, record
from sklearn.metrics import roc_auc_score

from mining.classifiers import CLASSIFIERS, make_classifier

WEKA_CLASSES = {
    "bayes-net": "bayes.BayesNet",
    "naive-bayes": "bayes.NaiveBayes",
    "logistic": "functions.Logistic",
    "simple-logistic": "functions.SimpleLogistic",
    "voted-perceptron": "functions.VotedPerceptron",
    "adaboost": "meta.AdaBoostM1",
    "bagging": "meta.Bagging",
    "adtree": "trees.ADTree",
    "c45": "trees.J48",
    "random-forest": "trees.RandomForest",
    "random-tree": "trees.RandomTree",
    "cart": "trees.SimpleCart",
}
SLOW_WEKA_CLASSES = {"mlp": "functions.MultilayerPerceptron", "svm": "functions.SMO"}


def write_arff(rows: pd.DataFrame, path: Path) -> Path:
    kinds = {
        name: "{" + ",".join(column.cat.categories) + "}" if column.dtype == "category" else "numeric"
        for name, column in rows.items()
    }
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    path.write_text(f"@relation bank\n{header}@data\n{rows.to_csv(header=False, index=False)}")
    return path


def run_weka(jar: Path, weka_class: str, train: Path, test: Path) -> tuple[float, float]:
    """The test AUC and the seconds to fit."""
    command = ["java", "-Xmx4g", "-cp", str(jar)]
    if weka_class == "bayes.NaiveBayes":
        # Run directly it learns while reading the file, and the reading would be charged to the fit.
        command += ["weka.classifiers.meta.FilteredClassifier", "-F", "weka.filters.AllFilter", "-W"]
    command += [f"weka.classifiers.{weka_class}", "-t", str(train), "-T", str(test), "-i", "-o"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds = re.findall(r"Time taken to build model: ([\d.]+)", output)[0]
    auc = re.findall(r"([\d.]+) +yes$", output, flags=re.MULTILINE)[-1]
    return float(auc), max(float(seconds), 0.01)  # it prints hundredths


def run_mart(name: str, train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float]:
    features = train.drop(columns="y")
    started = time.perf_counter()
    model = make_classifier(name).fit(features, train["y"])
    seconds = time.perf_counter() - started
    return roc_auc_score(test["y"] == "yes", model.predict_proba(test)[:, 1]), seconds


def time_cells(seconds: float, weka_seconds: float) -> list[str]:
    return [f"{seconds:.2f}", f"{weka_seconds:.2f}", f"{weka_seconds / seconds:.1f}"]


def main() -> None:
    parser = part_parser(__doc__)
    parser.add_argument("--jar", type=Path, default=Path("/usr/share/java/weka.jar"))
    parser.add_argument("--slow", action="store_true", help="also run Weka's MLP and SMO, which take many minutes")
    arguments = parser.parse_args()
    if not arguments.jar.exists():
        parser.error(f"There is no {arguments.jar}. Install Weka (`apt-get install weka`), or name it with --jar.")
    rivals = WEKA_CLASSES | (SLOW_WEKA_CLASSES if arguments.slow else {})

    rows = pd.read_csv(arguments.data / "bank" / "bank-full.csv", sep=";")
    rows = rows if arguments.size == "large" else rows[::20]
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    held_out = np.isin(np.arange(len(rows)) % 10, (0, 3, 7))
    train, test = rows[~held_out], rows[held_out]

    lines = []
    total = weka_total = 0.0
    with tempfile.TemporaryDirectory() as folder:
        files = write_arff(train, Path(folder, "train.arff")), write_arff(test, Path(folder, "test.arff"))
        for name, weka_class in rivals.items():
            progress(name)
            weka_auc, weka_seconds = run_weka(arguments.jar, weka_class, *files)
            auc, seconds = run_mart(name, train, test)
            total, weka_total = total + seconds, weka_total + weka_seconds
            lines.append([f"`{name}`", f"{auc:.3f}", f"{weka_auc:.3f}", *time_cells(seconds, weka_seconds), "1"])
            record(f"Fit `{name}`", seconds, "Weka", weka_seconds, at_most=1)
    lines.append([f"**These {len(rivals)}**", "", "", *time_cells(total, weka_total), "2"])
    record("Fit them all", total, "Weka", weka_total, at_most=1 / 2)
    for name in CLASSIFIERS:
        if name not in rivals:
            progress(name)
            auc, seconds = run_mart(name, train, test)
            lines.append(
                [f"`{name}`", f"{auc:.3f}", "", f"{seconds:.2f}", "", "", "20 s" * (name in SLOW_WEKA_CLASSES)]
            )
    print(
        f"{len(rows):,} rows of `bank-full.csv`, with `duration`. The test rows are those whose index modulo 10 is "
        "0, 3 or 7. Both sides use their defaults and time the fit alone, once. "
        "An AUC should be at most 0.01 below Weka's.\n"
    )
    print(
        markdown_table(["Classifier", "AUC", "Weka's AUC", "Fit, s", "Weka's fit, s", "Times faster", "Target"], lines)
    )


if __name__ == "__main__":
    main()
