"""What is known about DuckDB's functions. A SELECT that calls any other, be it volatile, a macro that hides an
aggregate, or an aggregate that depends on the order of rows, runs as it was written."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SCALARS = _names("""
    coalesce ifnull nullif greatest least typeof hash md5 grouping grouping_id row
    abs cbrt ceil ceiling even exp floor isfinite isinf isnan ln log log10 log2 mod pi pow power round round_even sign
    sqrt trunc
    ascii bar char_length character_length chr concat concat_ws contains ends_with format instr lcase left len length
    levenshtein lower lpad ltrim prefix printf regexp_extract regexp_full_match regexp_matches regexp_replace replace
    reverse right rpad rtrim split split_part starts_with str_split string_split strip_accents strlen strpos substr
    suffix translate ucase upper
    list_contains list_position list_value array_contains array_position struct_pack json_object to_json
    age century current_date date date_add date_diff date_part date_sub date_trunc datediff datepart datesub datetrunc
    day dayname dayofmonth dayofweek dayofyear decade epoch isodow isoyear last_day make_date month monthname now
    quarter strftime strptime time_bucket to_days to_months to_weeks to_years today try_strptime week weekday
    weekofyear year yearweek
""")
"""Their value follows from their arguments, throughout a statement."""

IDEMPOTENT = _names("min max bool_and bool_or bit_and bit_or")
"""Aggregates to which, with one argument, a repeated row makes no difference."""

AGGREGATES = IDEMPOTENT | _names("""
    measure count count_star count_if countif sum avg mean var_samp variance stddev stddev_samp var_pop stddev_pop sem
    median mad quantile quantile_cont quantile_disc percentile_cont percentile_disc histogram entropy skewness kurtosis
    approx_count_distinct corr covar_pop covar_samp regr_count regr_intercept regr_r2 regr_slope
""")
"""Aggregates to which the order of rows makes no difference."""
