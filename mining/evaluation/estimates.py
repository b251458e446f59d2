"""A score with its uncertainty, and the paired test between two of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit


@dataclass(frozen=True)
class Estimate:
    mean: float
    samples: np.ndarray
    """The score on each split or, for a single test set, without each block of its rows."""
    overlap: float | None
    """Test rows over training rows, when the samples are splits. None when they are a jackknife."""

    @classmethod
    def over_splits(cls, scores: np.ndarray, overlap: float) -> Estimate:
        defined = scores[~np.isnan(scores)]
        return cls(float(defined.mean()) if len(defined) else np.nan, scores, overlap)

    @property
    def _defined(self) -> np.ndarray:
        return self.samples[~np.isnan(self.samples)]

    @property
    def deviation(self) -> float:
        """How far one split's score typically lies from the mean."""
        count = len(self._defined)
        if count < 2:
            return np.nan
        spread = float(self._defined.std(ddof=1))
        return spread if self.overlap is not None else spread * (count - 1) / count**0.5

    @property
    def error(self) -> float:
        """The mean's standard error. Splits share training rows, which Nadeau and Bengio's correction allows for."""
        if self.overlap is None or np.isnan(self.deviation):
            return self.deviation
        return self.deviation * (1 / len(self._defined) + self.overlap) ** 0.5

    def interval(self, least: float = -np.inf, most: float = np.inf) -> tuple[float, float]:
        """With 95% confidence, within the score's range."""
        margin = float(stdtrit(len(self._defined) - 1, 0.975)) * self.error
        low, high = np.clip([self.mean - margin, self.mean + margin], least, most)
        return float(low), float(high)

    def p_value(self, other: Estimate) -> float:
        """Of the two-sided paired t-test that the two do equally well."""
        difference = Estimate(self.mean - other.mean, self.samples - other.samples, self.overlap)
        if difference.error == 0:
            return float(difference.mean == 0)
        return float(2 * stdtr(len(difference._defined) - 1, -abs(difference.mean / difference.error)))
