"""The folder in which each page starts: a small mart, and generated stand-ins for the files that the pages name."""

import itertools
import sqlite3
import zipfile
from contextlib import closing
from datetime import date

import pandas as pd
import pytest

import mart
from etl.sample import write_sample


@pytest.fixture(scope="session")
def start(tmp_path_factory):
    folder, feed = tmp_path_factory.mktemp("start"), tmp_path_factory.mktemp("feed")
    built = mart.open(folder)
    built.load(*write_sample(feed, clients=400, contacts=1_200, first_night=date(2010, 11, 30)))
    _write_public_files(folder, built)
    _write_golf(folder)
    _, contacts = write_sample(folder, clients=400, contacts=300)
    with closing(sqlite3.connect(folder / "crm.db")) as crm:
        pd.read_csv(contacts).assign(updated_at=lambda calls: calls.contacted_at).to_sql("calls", crm, index=False)
    return folder


def _write_public_files(folder, built):
    rows = built.sql(
        """select age, job, marital, education, credit_default as "default", balance, housing, loan, channel as contact,
                  dayofmonth(day) as day, month_of_year as month, duration, campaign, coalesce(pdays, -1) as pdays,
                  previous, poutcome, if(subscribed, 'yes', 'no') as y
           from contacts order by contacted_at, contact_id"""
    ).to_pandas()
    rows[::3].to_csv(folder / "bank-full.csv", sep=";", index=False)
    rows[1::30].to_csv(folder / "bank.csv", sep=";", index=False)
    with zipfile.ZipFile(folder / "bank+marketing.zip", "w") as archive:
        for name in ("bank-full.csv", "bank.csv"):
            archive.write(folder / name, name)


def _write_golf(folder):
    values = {
        "outlook": ["sunny", "overcast", "rainy"],
        "temperature": ["hot", "mild", "cool"],
        "humidity": ["high", "normal"],
        "windy": ["false", "true"],
    }
    days = pd.DataFrame(itertools.product(*values.values()), columns=list(values))
    days[::12].to_csv(folder / "new-days.csv", index=False)
    plays = (days.outlook == "overcast") | (days.windy == "false")
    days.assign(play=plays.map({True: "yes", False: "no"})).to_csv(folder / "golf.csv", index=False)
