"""What a column's header and values suggest that it is for."""

from etl.drafting.survey import Seen
from etl.values.words import MONTHS, TRUTHS, WEEKDAYS
from warehouse.model import UNKNOWN


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


IDS = _set("id uuid guid key ref reference no nr num number code sku")
LABELS = IDS | _set("zip zipcode postcode phone telephone mobile iban ean isbn plz")
PARTIES = _set("customer client user account member patient employee student product item store cliente kunde")
MONEY = _set("amount price cost revenue sales balance salary income profit fee total budget usd eur gbp saldo betrag")
UNSUMMABLE = _set(
    "age idade edad alter rate pct percent ratio price preis score rating index idx avg average mean "
    "temperature temp humidity lat latitude lon longitude balance saldo"
)
PARTS_OF_DATES = _set("year quarter month week day weekday hour")
BIRTHS = _set("birth birthday birthdate dob born")
TARGETS = _set(
    "y target class label outcome response churn churned subscribed deposit converted survived fraud play "
    "purchased bought success exited attrition"
)


def is_id(column: Seen) -> bool:
    """`order_no` is one, and `no_of_items` is not."""
    words = column.words
    return column.kind in ("text", "integer") and bool(words) and (words[-1] in IDS or words[0] == "id")


def is_label(column: Seen) -> bool:
    """Whether its digits name something, so that adding them up means nothing."""
    return is_id(column) or (column.kind == "integer" and bool(LABELS.intersection(column.words[-1:])))


def mentions(column: Seen, words: frozenset[str]) -> bool:
    return not words.isdisjoint(column.words)


def is_yes_or_no(column: Seen) -> bool:
    spelt = {str(value).lower().replace("ã", "a").replace("í", "i") for value in column.few} - {UNKNOWN}
    # A lone F or N is as likely a sex or a direction, and a lone 1 a quantity.
    is_telling = len({TRUTHS.get(word) for word in spelt}) == 2 or all(len(word) > 1 for word in spelt)
    return column.kind in ("text", "integer") and bool(spelt) and spelt <= TRUTHS.keys() and is_telling


def calendar_positions(column: Seen, names: dict[str, int] = MONTHS) -> dict[str, int]:
    """The number of each value, in a column of the names of months (or of weekdays)."""
    positions = {str(value).lower(): names.get(str(value).lower(), 0) for value in column.few}
    return dict(sorted(positions.items(), key=lambda item: item[1])) if all(positions.values()) else {}


def in_calendar_order(column: Seen) -> list[str]:
    """Its values in order if they are months or weekdays."""
    return list(calendar_positions(column) or calendar_positions(column, WEEKDAYS))
