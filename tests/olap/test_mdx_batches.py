"""MDX where it works on many cells at once, beside the same figures worked out row by row."""

import statistics
from collections import namedtuple
from datetime import date, timedelta

import pytest

import mart
from olap import engine
from olap.mdx import limits
from olap.mdx.execute import execute
from tests.support import DATA, build, needs_data, write
from warehouse.errors import QueryError

MODEL = """
[facts.calls]
time = "called_at"
columns.agent = { type = "text", level = true }
columns.team = "category"
columns.seconds = "integer"
columns.caller = "text"
measures.calls = { count = "*" }
measures.long = { count = "*", where = "seconds > 85" }
measures.talk = { sum = "seconds" }
measures.callers = { distinct = "caller" }
measures.typical = { median = "seconds" }
measures.short = { formula = "calls - long" }
"""
Call = namedtuple("Call", "day agent team seconds caller")
AGENTS = ["A", "a", *(f"x{n:03}" for n in range(198))]
DAYS = [date(2024, 1, 1) + timedelta(n) for n in range(31)]
CALLS = [Call(DAYS[n % 23], AGENTS[n * n % 199], f"t{n % 3}", n * 37 % 90, f"c{n * 7 % 61}") for n in range(500)]


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    rows = "".join(",".join(map(str, call)) + "\n" for call in CALLS)
    return build(tmp_path_factory.mktemp("calls"), MODEL, calls=f"called_at,agent,team,seconds,caller\n{rows}")


@pytest.fixture
def queries(monkeypatch):
    asked, run = [], engine.run
    monkeypatch.setattr(engine, "run", lambda *args: asked.append(args) or run(*args))
    return asked


def column(calls, formula, rows, where=""):
    return calls.mdx(f"WITH MEMBER X AS {formula} SELECT X ON 0, {rows} ON 1 FROM Calls {where}").cells


@pytest.mark.parametrize(
    ("measure", "of"),
    [
        ("Callers", lambda rows: len({call.caller for call in rows})),
        ("Typical", lambda rows: statistics.median(call.seconds for call in rows)),
        ("Short", lambda rows: sum(call.seconds <= 85 for call in rows)),
    ],
)
def test_overlapping_sets_share_a_query(calls, queries, measure, of):
    found = column(
        calls, f"Aggregate(LastPeriods(3), {measure})", "Time.[2024-01].Children", "WHERE {Team.t0, Team.t2}"
    )
    windows = [[c for c in CALLS if c.day in DAYS[max(n - 2, 0) : n + 1] and c.team != "t1"] for n in range(31)]
    assert found == [of(rows) if rows else None for rows in windows]
    assert len(queries) <= 2


def test_all_of_a_members_children_count_as_that_member(calls, queries):
    callers = len({call.caller for call in CALLS})
    assert column(calls, "Aggregate(Time.Children, Callers)", "Head(Time.Month.Members, 2)") == [callers, None]
    assert len(queries) == 1


def test_a_set_gives_zero_with_facts_and_is_empty_without(calls):
    quiet = [a for a in AGENTS[2:] if {c.seconds > 85 for c in CALLS if c.agent == a} == {False}][:2]
    text = "SELECT {{Measures.Long, Measures.Short}} ON 0 FROM Calls WHERE {{{}, {}}}"
    assert calls.mdx(text.format(*(f"Agent.{a}" for a in quiet))).cells == [0, sum(c.agent in quiet for c in CALLS)]
    assert calls.mdx(text.format("Time.[2024-01-30]", "Time.[2024-01-31]")).cells == [None, None]


def test_formulas_of_formulas_over_a_large_level(calls):
    result = calls.mdx("""
        WITH MEMBER Mean AS Talk / Measures.Calls MEMBER Gap AS Mean - (Mean, Team.t0)
        SELECT Gap ON 0, Filter(Agent.Children, Mean > 40) ON 1 FROM Calls""")

    def mean(agent, teams):
        seconds = [call.seconds for call in CALLS if call.agent == agent and call.team in teams]
        return sum(seconds) / max(len(seconds), 1)

    means = {agent: mean(agent, ("t0", "t1", "t2")) for agent in sorted(AGENTS)}
    assert result.cells == pytest.approx([own - mean(agent, ("t0",)) for agent, own in means.items() if own > 40])
    with pytest.raises(QueryError, match="refers to itself"):
        column(calls, "X + 1", "Agent.Children")


def test_members_that_differ_only_in_case_stay_apart(calls):
    expected = [sum(call.agent == agent for call in CALLS) for agent in "AaAa"]
    assert column(calls, "Measures.Calls", "{Agent.[A], Agent.[a], Agent.&[A], Agent.&[a]}") == expected
    assert expected[0] != expected[1]


@needs_data
def test_undated_rows_are_in_no_period(tmp_path):
    contacts = "contact_id,client_id,contacted_at,channel,duration,campaign,subscribed\n1,1,2024-01-01,email,1,1,no"
    bank = mart.open(tmp_path)
    bank.load(*write(tmp_path, contacts=contacts), DATA / "bank" / "bank.csv")  # shuffled, so its rows cannot be dated
    sets = "Time.[2024].NextMember, Time.[unknown].PrevMember, LastPeriods(-2, Time.[2024])"
    [axis] = bank.mdx(f"SELECT {{{sets}, ClosingPeriod(Time.Year)}} ON 0 FROM Contacts").axes
    assert axis == [["[Time].[2024]"]] * 2


def test_a_query_on_course_to_pass_the_limit_is_refused_early(calls, monkeypatch):
    budgets, made = [], limits.Budget
    monkeypatch.setattr(limits, "Budget", lambda: budgets.append(made()) or budgets[-1])
    with pytest.raises(QueryError, match="evaluations; the limit is 10,000,000"):
        column(
            calls,
            "Sum(Time.Day.Members, Measures.Calls)",
            "Agent.Children * Team.Members * Weekday.Members * Week.Members",
        )
    assert budgets[0].steps < limits.MOST_STEPS / 10


def test_a_costly_start_is_not_taken_for_the_pace():
    budget = limits.Budget()
    costs = [1_000_000, 1_000_000, 300_000, 1_000, *[5] * 100_000]
    for cost in budget.paced(costs):
        budget.spend(cost)
    assert budget.steps == sum(costs)


def test_drillthrough_counts_before_it_lists(calls):
    snapshot = calls.store.snapshot()
    with pytest.raises(QueryError, match=f"has {len(CALLS)} fact rows; the limit is 499"):
        execute(snapshot, "DRILLTHROUGH SELECT FROM Calls", str, 499)
    assert len(execute(snapshot, "DRILLTHROUGH FIRSTROWSET 1 SELECT FROM Calls", str, 499).rows) == 499
