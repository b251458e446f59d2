"""Generated feeds for the `bank` template: believable, of any size, and the same for the same seed."""

from etl.sample.feeds import FIRST_NIGHT, write_sample

__all__ = ["FIRST_NIGHT", "write_sample"]
