from decimal import Decimal

import pytest

from mart.output.numbers import format_number
from warehouse.errors import QueryError


@pytest.mark.parametrize(
    ("value", "format", "shown"),
    [
        (1234567, "#,##0", "1,234,567"),
        (-123456, "#,##0", "-123,456"),
        (0, "#,###", ""),
        (0.5, "#,###.00", ".50"),
        (12.5, ".00", "12.50"),
        (2.5, "0", "3"),
        (1.005, "0.00", "1.01"),
        (-0.001, "0.00", "0.00"),
        (999.96, "#,##0.0", "1,000.0"),
        (1.5, "0.0##", "1.5"),
        (2, "0.##", "2"),
        (7, "000", "007"),
        (0.117, "0.0%", "11.7%"),
        (0.117, '0.0"%"', "0.1%"),
        (0.02, "+0.0%;-0.0%", "+2.0%"),
        (-0.02, "+0.0%;-0.0%", "-2.0%"),
        (0, '0;(0);"nil; none"', "nil; none"),
        (-5, "0;;0", "-5"),
        (None, "0", ""),
        (float("nan"), "0;0;0;\\?", "?"),
        (float("-inf"), "0", "-inf"),
        (1234567, '0.0,,"M"', "1.2M"),
        (-1234.5, "$#,##0.00", "-$1,234.50"),
        (1234.5, "#,##0.00 [$€-816]", "1,234.50 €"),
        (-3, "0_);[Red](0)", "(3)"),
        (5551234, "000-0000", "555-1234"),
        (99960, "0.00E+00", "1.00E+05"),
        (0.00123, "Scientific", "1.23E-03"),
        (266773.0, "Standard", "266,773"),
        (Decimal("565238.13"), "currency", "$565,238.13"),
        (0.5, "Percent", "50.00%"),
        (1234.567, "Fixed", "1234.57"),
        (0.1 + 0.2, None, "0.3"),
        (-1200, "General", "-1200"),
        (10**30 + 1, "0", "1" + "0" * 29 + "1"),
    ],
)
def test_numbers_are_shown_as_their_format_says(value, format, shown):
    assert format_number(value, format) == shown


@pytest.mark.parametrize(("format", "cause"), [("0" * 256, "at most 255"), ("[>100]0;0.0", "condition")])
def test_a_format_that_cannot_be_honoured_is_refused(format, cause):
    with pytest.raises(QueryError, match=cause):
        format_number(1, format)
