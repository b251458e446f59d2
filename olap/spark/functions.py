"""DuckDB's functions in Spark's SQL, for the arguments on which the two then agree.

A form lists the kinds of its arguments (see `types.fits`). Its template leaves the result's type to a cast around it.
"""

Forms = dict[str, str]

INFINITY = "double('inf')"
_NAN = "double('nan')"
_SPACES = (
    "'\\u0020\\u00a0\\u1680" + "".join(f"\\u{code:04x}" for code in range(0x2000, 0x200B)) + "\\u202f\\u205f\\u3000'"
)

DATE_PARTS = {
    "year": "year({0})",
    "quarter": "quarter({0})",
    "month": "month({0})",
    "day": "dayofmonth({0})",
    "dayofmonth": "dayofmonth({0})",
    "week": "weekofyear({0})",
    "weekofyear": "weekofyear({0})",
    "isoyear": "extract(YEAROFWEEK FROM {0})",
    "yearweek": "extract(YEAROFWEEK FROM {0}) * 100 + weekofyear({0})",
    "isodow": "weekday({0}) + 1",
    "dayofweek": "dayofweek({0}) - 1",
    "weekday": "dayofweek({0}) - 1",
    "dayofyear": "dayofyear({0})",
    "hour": "hour({0})",
    "minute": "minute({0})",
    "second": "second({0})",
}
PART_SPELLINGS = {"dow": "dayofweek", "dow_iso": "isodow", "doy": "dayofyear"}
UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")

_JAVA_PATTERNS = {"%Y": "yyyy", "%y": "yy", "%m": "MM", "%-m": "M", "%d": "dd", "%-d": "d", "%j": "DDD", "%H": "HH"}
_JAVA_PATTERNS |= {"%M": "mm", "%S": "ss", "%a": "EEE", "%A": "EEEE", "%b": "MMM", "%B": "MMMM"}
STRFTIME = {
    "%G": "string(extract(YEAROFWEEK FROM {0}))",
    "%V": "lpad(string(weekofyear({0})), 2, '0')",
    "%u": "string(weekday({0}) + 1)",
    "%w": "string(dayofweek({0}) - 1)",
    "%%": "'%'",
    **{code: f"date_format({{0}}, '{pattern}')" for code, pattern in _JAVA_PATTERNS.items()},
}

_CROSSED = "(year({1}) * 12 + month({1}) - year({0}) * 12 - month({0}))"
_ELAPSED = (
    f"if({{0}} <= {{1}}, {_CROSSED} - int(timestampadd(MONTH, {_CROSSED}, {{0}}) > {{1}}), "
    f"{_CROSSED} + int(timestampadd(MONTH, -{_CROSSED}, {{1}}) > {{0}}))"
)
DATE_SUB = {
    "year": f"{_ELAPSED} div 12",
    "quarter": f"{_ELAPSED} div 3",
    "month": _ELAPSED,
    **{unit: f"timestampdiff({unit.upper()}, {{0}}, {{1}})" for unit in UNITS[3:]},
}
"""The whole units between two times."""
DATE_DIFF = {
    "year": "year({1}) - year({0})",
    "quarter": "year({1}) * 4 + quarter({1}) - year({0}) * 4 - quarter({0})",
    "month": _CROSSED,
    "week": "datediff({1}, {0}) div 7",
    "day": "datediff({1}, {0})",
    **{
        unit: f"timestampdiff({unit.upper()}, date_trunc('{unit}', {{0}}), date_trunc('{unit}', {{1}}))"
        for unit in UNITS[5:]
    },
}
"""The boundaries between two times."""


def _logarithm(name: str) -> Forms:
    return {"number": f"CASE WHEN {{0}} = 0 THEN -{INFINITY} WHEN {{0}} < 0 THEN {_NAN} ELSE {name}({{0}}) END"}


def _to_whole(name: str) -> Forms:
    """Spark's result is a BIGINT, which the largest doubles do not fit."""
    return {"exact": f"{name}({{0}})", "float": f"if(abs({{0}}) < 4e15, {name}({{0}}), {{0}})"}


def _trim(side: str) -> Forms:
    return {"text": f"trim({side} {_SPACES} FROM {{0}})", "text text": f"trim({side} {{1}} FROM {{0}})"}


def _named(names: str, forms: Forms) -> dict[str, Forms]:
    return dict.fromkeys(names.split(), forms)


_UPPER = "upper(translate({0}, 'ß', 'ẞ'))"
SCALARS: dict[str, Forms] = {
    **{name: {"number": f"{name}({{0}})"} for name in ("abs", "sqrt", "cbrt", "exp")},
    "sign": {"number": "if(isnan({0}), 0, sign({0}))"},
    "ln": _logarithm("ln"),
    "log2": _logarithm("log2"),
    **_named("log log10", _logarithm("log10")),
    **_named("pow power", {"number number": "power({0}, {1})"}),
    "pi": {"": "pi()"},
    "floor": _to_whole("floor"),
    **_named("ceil ceiling", _to_whole("ceil")),
    "trunc": {"exact": "{0} - {0} % 1", "float": "if(abs({0}) < 4e15, {0} - {0} % 1, {0})"},
    "round": {
        "number": "round({0})",
        "exact whole": "round({0}, {1})",
        # Spark would round the shortest decimal that prints as the double, and so take 1.005 up.
        "double count": "if(abs({0}) < 4e15, round({0} * 1e{1}) / 1e{1}, {0})",
    },
    "isfinite": {"number": f"abs(double({{0}})) < {INFINITY}"},
    "isinf": {"number": f"abs(double({{0}})) = {INFINITY}"},
    "isnan": {"number": "double({0}) = " + _NAN},
    **_named("length len char_length character_length", {"text": "length({0})"}),
    "strlen": {"text": "octet_length({0})"},
    # DuckDB maps each letter to one letter, whatever stands beside it.
    **_named("lower lcase", {"text": "lower(translate({0}, 'İΣ', 'iσ'))"}),
    **_named(
        "upper ucase",
        {"text": f"if(length({_UPPER}) > length({{0}}), raise_error('upper() of a ligature differs'), {_UPPER})"},
    ),
    "trim": _trim("BOTH"),
    "ltrim": _trim("LEADING"),
    "rtrim": _trim("TRAILING"),
    **{name: {"text count": f"{name}({{0}}, {{1}})"} for name in ("left", "right")},
    **{name: {"text count text": f"{name}({{0}}, {{1}}, {{2}})"} for name in ("lpad", "rpad")},
    **_named("substring substr", {"text place": "substring({0}, {1})", "text place count": "substring({0}, {1}, {2})"}),
    "replace": {"text text text": "replace({0}, {1}, {2})"},
    "repeat": {"text count": "repeat({0}, {1})"},
    "split_part": {"text word place": "split_part({0}, {1}, {2})"},
    "contains": {"text text": "contains({0}, {1})"},
    **_named("starts_with prefix", {"text text": "startswith({0}, {1})"}),
    **_named("ends_with suffix", {"text text": "endswith({0}, {1})"}),
    **_named("strpos instr", {"text text": "instr({0}, {1})"}),
    "md5": {"text": "md5({0})"},
    "list_position": {"words text": "nullif(array_position({0}, {1}), 0)"},
    **{name: {"time": template} for name, template in DATE_PARTS.items()},
    "dayname": {"time": "date_format({0}, 'EEEE')"},
    "monthname": {"time": "date_format({0}, 'MMMM')"},
    "last_day": {"time": "last_day({0})"},
    "make_date": {"integer integer integer": "make_date({0}, {1}, {2})"},
}

_SUM = "sum({distinct}{0}){over}"
_COUNT = "count({distinct}{0}){over}"
_EXTREME = "{0}, if({0} IS NULL, NULL, {1})"
AGGREGATES: dict[str, Forms] = {
    "count": {"any": _COUNT},
    "sum": {"number": _SUM, "boolean": "sum({distinct}int({0})){over}"},
    **_named("count_if countif", {"boolean": "sum(int({0})){over}"}),
    **_named(
        "avg mean",
        {
            # Spark's own mean of decimals keeps only four more places.
            "decimal": f"try_divide(double({_SUM} * {{scale}}), double({_COUNT}) * {{scale}})",
            "number": "avg({distinct}{0}){over}",
        },
    ),
    **{name: {"scalar": f"{name}({{distinct}}{{0}}){{over}}"} for name in ("min", "max")},
    **{name: {"boolean": f"{name}({{0}}){{over}}"} for name in ("bool_and", "bool_or")},
    "median": {
        # DuckDB cuts the mean of two decimals to their places. Past the 15 digits of a double, the cast fails.
        "decimal": "CAST(bigint(percentile({0} * {scale}, 0.5){over}) AS DECIMAL(15,0)) * {unit}",
        "number": "percentile({0}, 0.5){over}",
    },
    "quantile_cont": dict.fromkeys(("integer fraction", "double fraction"), "percentile({0}, {1}){over}"),
    **{
        name: {"number": f"{name}({{0}}){{over}}"}
        for name in ("variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop")
    },
    **{name: {"number number": f"{name}({{0}}, {{1}}){{over}}"} for name in ("covar_pop", "covar_samp")},
    **_named("arg_max max_by", {"scalar scalar": f"max_by({_EXTREME}){{over}}"}),
    **_named("arg_min min_by", {"scalar scalar": f"min_by({_EXTREME}){{over}}"}),
    "arg_max_null": {"scalar scalar": "max_by({0}, {1}){over}"},
}

WINDOWS: dict[str, Forms] = {
    **{name: {"": f"{name}(){{over}}"} for name in ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist")},
    "ntile": {"place": "ntile({0}){over}"},
    **{name: {"scalar": f"{name}({{0}}){{over}}"} for name in ("first_value", "last_value")},
    "nth_value": {"scalar place": "nth_value({0}, {1}){over}"},
    **{
        name: {
            "scalar": f"{name}({{0}}){{over}}",
            "scalar count": f"{name}({{0}}, {{1}}){{over}}",
            "number count whole": f"{name}({{0}}, {{1}}, {{2}}){{over}}",
            "text count word": f"{name}({{0}}, {{1}}, {{2}}){{over}}",
        }
        for name in ("lag", "lead")
    },
}
