"""Months, weekdays, yes and no, in English, Portuguese, Spanish, French, German, Italian and Dutch."""

from warehouse.sql import literal

_MONTHS = (
    "january janeiro enero janvier januar gennaio januari",
    "february fevereiro febrero fevrier februar febbraio februari",
    "march marco marzo mars marz maerz mrz maart mrt",
    "april abril avril aprile",
    "may maio mayo mai maggio mei",
    "june junho junio juin juni giugno",
    "july julho julio juillet juli luglio",
    "august agosto aout augustus",
    "september setembro septiembre septembre settembre",
    "october outubro octubre octobre oktober ottobre",
    "november novembro noviembre novembre",
    "december dezembro diciembre decembre dezember dicembre",
)
_WEEKDAYS = (
    "monday segunda segunda-feira lunes lundi montag lunedi maandag",
    "tuesday terca terca-feira martes mardi dienstag martedi dinsdag",
    "wednesday quarta quarta-feira miercoles mercredi mittwoch mercoledi woensdag",
    "thursday thurs quinta quinta-feira jueves jeudi donnerstag giovedi donderdag",
    "friday sexta sexta-feira viernes vendredi freitag venerdi vrijdag",
    "saturday sabado samedi samstag sabato zaterdag",
    "sunday domingo dimanche sonntag domenica zondag",
)


def _numbered(names: tuple[str, ...]) -> dict[str, int]:
    """Each name, and each abbreviation of three or four letters that means one thing only."""
    meanings: dict[str, set[int]] = {}
    for number, spellings in enumerate(names, 1):
        for name in spellings.split():
            for word in (name, name[:3], name[:4]):
                meanings.setdefault(word, set()).add(number)
    return {word: min(numbers) for word, numbers in meanings.items() if len(numbers) == 1}


MONTHS = _numbered(_MONTHS)
WEEKDAYS = _numbered(_WEEKDAYS)
ENGLISH_MONTHS = [names[:3] for names in _MONTHS]
ENGLISH_WEEKDAYS = [names[:3] for names in _WEEKDAYS]
TRUTHS = {
    word: truth
    for truth, words in (
        (True, "yes y true t 1 1.0 1,0 on sim si oui ja verdadeiro verdadero vrai wahr vero waar"),
        (False, "no n false f 0 0.0 0,0 off nao non nein nee falso faux falsch onwaar"),
    )
    for word in words.split()
}


def look_up(text: str, meanings: dict[str, int] | dict[str, bool]) -> str:
    return f"{literal(list(meanings.values()))}[list_position({literal(list(meanings))}, {text})]"
