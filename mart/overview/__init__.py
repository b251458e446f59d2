"""What a mart says about itself."""

from mart.overview.describing import describe
from mart.overview.freshness import status

__all__ = ["describe", "status"]
