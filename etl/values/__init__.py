"""SQL that turns cells into typed values, however they are spelt."""

from etl.values.moments import looks_dated
from etl.values.numbers import looks_numeric
from etl.values.parsing import KINDS, is_blank, is_marker, native_kind, parse
from etl.values.settling import first_spelling, settle
from etl.values.spelling import PLAIN, Spelling

__all__ = [
    "KINDS",
    "PLAIN",
    "Spelling",
    "first_spelling",
    "is_blank",
    "is_marker",
    "looks_dated",
    "looks_numeric",
    "native_kind",
    "parse",
    "settle",
]
