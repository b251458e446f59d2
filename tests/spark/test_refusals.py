"""What Spark would answer differently is refused by name, before Spark is started."""

import re
import shutil

import pytest

import mart
from olap.spark import session
from tests.support import run


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("select regexp_matches(job, 'a') from contacts", "The function regexp_matches()"),
        ("select string_agg(job) from contacts", "The function string_agg()"),
        ("select random()", "The function random()"),
        ("select left(job, -1) from contacts", "left() with these arguments"),
        ("select count(distinct job) over () from contacts", "DISTINCT in count() OVER"),
        ("select euribor3m::varchar from contacts", "Casting DOUBLE to VARCHAR"),
        ("select try_cast(job as int) from contacts", "TRY CAST"),
        ("select strftime(day, '%U') from contacts", "%U in strftime()"),
        ("select date_part('era', day) from contacts", "The part 'era'"),
        ("select contacted_at - contacted_at from contacts", "on TIMESTAMP and TIMESTAMP"),
        ("select day::timestamptz from contacts", "TIMESTAMP WITH TIME ZONE"),
        ("select job from contacts union select 1", "Mixing VARCHAR and INTEGER"),
        ("select year in (select year from dim_date) from contacts", "IN with a subquery"),
        ("select 1 from contacts where (job, pdays) = ('a', 1)", "pdays\") = ('a', 1)"),
        ("select distinct on (job) job from contacts", "DISTINCT ON"),
        ("select 1 from contacts c asof join dim_date d on c.day >= d.day", "ASOF JOIN"),
        ("from contacts using sample 3", "SAMPLE"),
        ("pivot contacts on year using count(*)", "PIVOT"),
        ("with recursive r as (select 1) from r", "WITH RECURSIVE"),
        ("from range(3)", "The table function range()"),
        ("select rowid from fact_contact", "The column rowid"),
        ("describe contacts", "DESCRIBE"),
        ("show tables", "SHOW"),
        ("from loaded_files", "The export has no table loaded_files"),
        ("from dim_client", "The column name is private"),
        (f"select {'1 / (' * 30}duration{')' * 30} from contacts", "nested this deeply"),
    ],
)
def test_refused_by_name(feed, text, name):
    with pytest.raises(mart.QueryError, match=re.escape(name)):
        feed.sql(text, engine="spark").rows()


def test_a_mistake_is_reported_as_on_duckdb(feed):
    ours, theirs = (
        run("-C", feed.folder, "sql", "select jbo from contacts", "--engine", e, code=1) for e in ("spark", "duckdb")
    )
    assert ours.stderr == theirs.stderr


def test_explain_shows_the_same_plan_in_sparks_dialect(feed):
    ours, theirs = (
        feed.cube(engine=e).measures("contacts", "clients").by("job").explain() for e in ("spark", "duckdb")
    )
    assert next(line for line in theirs.splitlines() if line.startswith("contacts: from cuboid.")) in ours
    assert "clients: from fact_contact" in ours
    assert "`job`" in ours


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ('mastr = "local"', "Did you mean 'master'"),
        ('master = "local"\nconnect = "sc://127.0.0.1"', "Keep one"),
        ('connect = "127.0.0.1:15002"', "must be a Spark Connect address"),
        ('master = "sc://127.0.0.1"', "Give it as `connect`"),
        ('master = "127.0.0.1:7077"', "must be a master's URL"),
        ("config = { memory = 1 }", "start with 'spark.'"),
    ],
)
def test_mistakes_in_the_section(tmp_path, feed, section, problem):
    copy = shutil.copytree(feed.folder, tmp_path / "mart", symlinks=True)
    (copy / "mart.toml").write_text(f"{(copy / 'mart.toml').read_text().split('[spark]')[0]}[spark]\n{section}\n")
    assert problem in run("-C", copy, "export", code=1).stderr


@pytest.mark.parametrize("missing", ["pyspark", "Java"])
def test_what_is_missing_is_named(tmp_path, feed, monkeypatch, missing):
    copy = shutil.copytree(feed.folder, tmp_path / "mart", symlinks=True)
    (copy / "mart.toml").write_text((copy / "mart.toml").read_text().split("[spark]")[0])
    monkeypatch.setattr(session, "find_spec", lambda name: name != missing)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert f"needs {missing}" in run("-C", copy, "cube", "--engine", "spark", code=1).stderr
