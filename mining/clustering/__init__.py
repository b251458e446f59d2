"""Finding segments, and assigning rows to them."""

from mining.clustering.algorithms import CLUSTERERS
from mining.clustering.base import Settings
from mining.clustering.rules import NOISE
from mining.clustering.segmentation import Segmentation, segment
from mining.clustering.segmenter import Segmenter

__all__ = ["CLUSTERERS", "NOISE", "Segmentation", "Segmenter", "Settings", "segment"]
