"""Reaching Spark: in this process, on a cluster's master, or through Spark Connect."""

import atexit
import os
import re
import shutil
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

lazy import pyarrow as pa
lazy from pyspark import SparkConf, SparkContext
lazy from pyspark.logger import PySparkLogger
lazy from pyspark.sql import SparkSession
lazy from pyspark.sql.connect.client.retries import DefaultPolicy
lazy from pyspark.sql.connect.session import SparkSession as ConnectSession

from olap.export.settings import SparkSettings
from warehouse.errors import MartError, QueryError
from warehouse.model import Settings

# The translation counts on these, whatever the cluster's own defaults are.
_MEANING = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.groupByOrdinal": "true",
    "spark.sql.legacy.decimal.retainFractionDigitsOnTruncate": "true",
    "spark.sql.legacy.statisticalAggregate": "false",
    "spark.sql.orderByOrdinal": "true",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.variable.substitute": "false",
}
_NO_LOG = Path(__file__).with_name("log4j2.properties")
_QUIET = {
    "spark.app.name": "mart",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.defaultJavaOptions": f"-Dlog4j2.configurationFile={_NO_LOG.as_uri()}",
}
_ALONE = {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1", "spark.authenticate": "true"}
_IDLE_WARNINGS = r".*(pandas|RETRIES_EXCEEDED|escapedStringLiterals)"
_CONNECT_RETRIES = 3
_LEAST_MEBIBYTES = 512

_sessions: dict[object, Session] = {}
_starting = threading.Lock()


class Session:
    def __init__(self, spark: Any) -> None:
        PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True  # it prints each error, which is also raised
        self._spark = spark
        self.has_failed = False
        self._views: set[str] = set()
        for key, value in _MEANING.items():
            spark.conf.set(key, value)

    def require_view(self, name: str, folder: str, files: list[str], columns: Mapping[str, str]) -> None:
        """A view of these files, with a `rowid` that tells their rows apart. A column may be a key in their paths."""
        if name in self._views:
            return
        schema = ", ".join(f"`{column}` {kind}" for column, kind in columns.items())
        patterns = [re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", file) for file in files]
        row_id = "concat(_metadata.file_path, ':', _metadata.row_index) AS rowid"
        with self._in_use():
            rows = self._spark.read.schema(schema).option("basePath", folder).parquet(*patterns)
            rows.selectExpr(*(f"`{column}`" for column in columns), row_id).createOrReplaceTempView(name)
        self._views.add(name)

    def run(self, sql: str, width: int) -> pa.Table:
        """The rows, in columns named c0, c1 and so on."""
        with self._in_use():
            return self._spark.sql(sql).toDF(*(f"c{n}" for n in range(width))).toArrow()

    def interrupt(self) -> None:
        self._spark.interruptAll()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        """A failure may mean that Spark was stopped or the session has expired, so the next query gets a new one."""
        try:
            with _explained():
                yield
        except Exception:
            self.has_failed = True
            raise


def interrupt_sessions() -> None:
    for started in list(_sessions.values()):
        started.interrupt()


def session(settings: SparkSettings, limits: Settings) -> Session:
    """One for each address, kept until the process ends."""
    key = settings.master, settings.connect, *settings.config.items()
    with _starting:
        if key not in _sessions or _sessions[key].has_failed:
            needs = ("pyspark", "pyarrow", *(("grpc", "grpc_status") if settings.connect else ()))
            if missing := [name for name in needs if not find_spec(name)]:
                raise MartError(
                    f"--engine spark needs {missing[0]}, which is not installed. Install campaign-mart with its "
                    "`spark` extra: pip install '.[spark]' in its folder."
                )
            warnings.filterwarnings("ignore", _IDLE_WARNINGS, module=r"pyspark\.")
            address = (settings.connect or settings.master or "this machine").partition("/;")[0]  # without a token
            with _explained(f"Spark could not be started on {address}", MartError):
                _sessions[key] = Session(_connect(settings) if settings.connect else _start(settings, limits))
        return _sessions[key]


def _connect(settings: SparkSettings) -> Any:
    spark = ConnectSession(str(settings.connect))
    spark.client.set_retry_policies([DefaultPolicy(max_retries=_CONNECT_RETRIES)])  # by default it tries for 10 minutes
    atexit.register(_disconnect, spark)  # left to the garbage collector, closing can wait for ever
    for key, value in settings.config.items():
        spark.conf.set(key, value)
    return spark


def _disconnect(spark: Any) -> None:
    with suppress(QueryError), _explained():
        spark.stop()


def _start(settings: SparkSettings, limits: Settings) -> Any:
    """A process has one Spark. If it is running already, the mart gets settings of its own within it."""
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home) / "bin") if home else None):
        where = f"JAVA_HOME, {home}, has no bin/java" if home else "there is no `java` on the PATH"
        raise MartError(f"--engine spark needs Java 17 or 21, and {where}. Install it, or use `connect` under [spark].")
    threads = limits.threads or os.cpu_count() or 1
    master = settings.master or f"local[{threads}]"
    config = _QUIET | {"spark.master": master}
    if master.startswith("local"):
        scratch = tempfile.mkdtemp(prefix="mart-spark-")  # Spark's own would be readable by other users
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        config |= _ALONE | {"spark.sql.shuffle.partitions": str(threads), "spark.local.dir": scratch}
    if limits.memory:
        config["spark.driver.memory"] = _mebibytes(limits.memory)
    config |= settings.config
    context = SparkContext.getOrCreate(SparkConf(loadDefaults=False).setAll(list(config.items())))
    if settings.master and context.master != master:
        raise MartError(f"This process already runs Spark on {context.master}, and cannot also run it on {master}.")
    spark = SparkSession(context).newSession()
    for key, value in config.items():
        if spark.conf.isModifiable(key):
            spark.conf.set(key, value)
    return spark


def _mebibytes(size: str) -> str:
    """
    >>> _mebibytes("1.5GB"), _mebibytes("100 MiB")
    ('1536m', '512m')
    """
    number, unit, _ = re.split(r" ?([kmgt])", size.lower())
    return f"{max(round(float(number) * 1024 ** ('kmgt'.index(unit) - 1)), _LEAST_MEBIBYTES)}m"


@contextmanager
def _explained(what: str = "Spark could not answer", kind: type[MartError] = QueryError) -> Iterator[None]:
    """Spark's own words, without its stack traces and plans."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j", "grpc")):
            raise
        raise kind(f"{what}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    text = str(getattr(error, "java_exception", None) or error)
    if rpc_failure := re.search(r'details = "(.*)"', text):
        return rpc_failure[1]
    return re.sub(r" If necessary set .*| SQLSTATE.*", "", text.strip().partition("\n")[0])
