"""Exported marts that share one small Spark. MART_TEST_SPARK may name a master or a Spark Connect address."""

import os
import shutil

import pytest

import mart
from tests.olap import test_cube_models
from tests.olap.sql_oracle import feed_with_history
from tests.support import build

ADDRESS = os.environ.get("MART_TEST_SPARK", "local[1]")
SMALL = """
[spark.config]
spark.sql.shuffle.partitions = 1
spark.sql.adaptive.enabled = false
spark.sql.codegen.wholeStage = false
spark.sql.sources.parallelPartitionDiscovery.threshold = 1000
"""
OWN_JVM = """
spark.driver.host = "127.0.0.1"
spark.driver.bindAddress = "127.0.0.1"
spark.driver.extraJavaOptions = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
"""
ODDITIES_MODEL = """
[facts.odd]
key = "id"
time = "t"
columns = { s = { type = "text", level = true }, i = "integer", j = "integer", d = "decimal", f = "number", b = "boolean", born = "date" }

[facts.odd.measures]
odds = { count = "*" }
spread = { stddev = "d" }
scatter = { variance = "i" }
total = { sum = "d" }
per_unit = { formula = "total / units" }
units = { sum = "j" }
lowest = { min = "d", where = "b" }
"""  # noqa: E501
ODDITIES = r'''id,t,s,i,j,d,f,b,born
    1,2020-12-31 23:59:59,o'neil,7,2,2.5,2.5,true,2000-02-29
    2,2021-01-03 00:00:00,back\slash\,-7,2,-2.5,1.005,false,2021-01-31
    3,2021-01-04 10:30:00.25,${spark.app.name},0,0,0.0001,-0.5,,1999-12-31
    4,2024-12-30 01:00:00,"Straße İΣ ""é""",1000000007,-3,-0.0004,1e20,true,2025-03-31
    5,2021-02-28 09:00:00,100%_\n{0},,0,,,false,2020-02-29
    6,2021-02-28 11:00:00,😀`x`,3,,12345.6789,0,true,
    7,1999-01-01,,5,0,1.15,3.5,false,1900-01-01'''


def exported(built):
    is_connect = ADDRESS.startswith("sc://")
    with (built.folder / "mart.toml").open("a") as model:
        model.write(f'\n[spark]\n{"connect" if is_connect else "master"} = "{ADDRESS}"\n{SMALL}')
        model.write("" if is_connect else OWN_JVM)
    built.export()
    return built


@pytest.fixture(scope="session")
def feed(tmp_path_factory):
    return exported(feed_with_history(tmp_path_factory.mktemp("spark_feed"), 2))


@pytest.fixture(scope="session")
def odd(tmp_path_factory):
    return exported(build(tmp_path_factory.mktemp("spark [odd] {1}, 100%"), ODDITIES_MODEL, odd=ODDITIES))


@pytest.fixture(scope="session")
def trade(tmp_path_factory):
    return exported(build(tmp_path_factory.mktemp("spark_trade"), test_cube_models.MODEL, **test_cube_models.FILES))


@pytest.fixture(scope="session")
def food(foodmart, tmp_path_factory):
    folder = shutil.copytree(foodmart.folder, tmp_path_factory.mktemp("spark_food") / "mart", symlinks=True)
    return exported(mart.open(folder))
