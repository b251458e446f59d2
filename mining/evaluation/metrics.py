"""Scores of predictions against the truth, on plain arrays. A score that is undefined is NaN."""

import numpy as np


def _tied_runs(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows taken and the positives found so far, from none, at each step down through the distinct scores."""
    order = np.argsort(-np.asarray(scores, dtype=float))
    ranked = np.asarray(scores)[order]
    last = np.append(ranked[1:] != ranked[:-1], True)[: len(order)]
    found = np.cumsum(np.asarray(truth, dtype=bool)[order])[last]
    return np.append(0, np.flatnonzero(last) + 1), np.append(0, found)


def _share(part: np.ndarray, whole: np.ndarray | float, undefined: float = np.nan) -> np.ndarray:
    return np.divide(part, whole, out=np.full(np.shape(part), undefined), where=np.asarray(whole) != 0)


def roc_curve(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false and the true positive rates."""
    taken, found = _tied_runs(truth, scores)
    return _share(taken - found, taken[-1] - found[-1]), _share(found, found[-1])


def lift_curve(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of the rows taken, best first, and the share of the positives that they hold."""
    taken, found = _tied_runs(truth, scores)
    return _share(taken, taken[-1]), _share(found, found[-1])


def _area(curve: tuple[np.ndarray, np.ndarray]) -> float:
    return float(np.trapezoid(curve[1], curve[0])) if len(curve[0]) > 1 else np.nan


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive row outscores a negative one, a tie counting half.

    >>> auc(np.array([0, 1, 0, 1]), np.array([0.1, 0.4, 0.4, 0.8]))
    0.875
    """
    return _area(roc_curve(truth, scores))


def lift(truth: np.ndarray, scores: np.ndarray, share: float = 0.1) -> float:
    """How many times as often the best `share` of the rows is positive as all are. Tied rows count in proportion."""
    return float(np.interp(share, *lift_curve(truth, scores)) / share)


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with a row for each true class and a column for each predicted one."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def classification_scores(truth: np.ndarray, predicted: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """`scores` has a column a class. Of two classes the second is judged; of more, each against the rest."""
    classes = scores.shape[1]
    matrix = confusion(truth, predicted, classes)
    hits, actual, called = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    judged = [1] if classes == 2 else np.flatnonzero(actual).tolist()
    others = len(truth) - actual
    area = float(np.mean([auc(truth == label, scores[:, label]) for label in judged]))
    return {
        "auc": area,
        "accuracy": float(hits.sum() / len(truth)),
        "precision": float(_share(hits, called, undefined=0.0)[judged].mean()),
        "recall": float(_share(hits, actual)[judged].mean()),
        "f1": float(_share(2 * hits, actual + called)[judged].mean()),
        "specificity": float(_share(others - (called - hits), others)[judged].mean()),
        "alift": float(np.mean([_area(lift_curve(truth == label, scores[:, label])) for label in judged])),
    }


def regression_scores(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    errors = predicted - truth
    squared = float(np.mean(errors**2))
    explained = 1 - squared / float(truth.var()) if np.ptp(truth) else np.nan
    return {"rmse": squared**0.5, "mae": float(np.abs(errors).mean()), "r2": explained}
