"""An OLAP data mart with a mining layer."""

from mart.shadowing import refuse_shadowed_packages

refuse_shadowed_packages()

from mart.api import Mart, init, open  # noqa: E402
from mart.result import Result  # noqa: E402
from warehouse.errors import DataError, MartError, ModelError, QueryError  # noqa: E402

__all__ = ["DataError", "Mart", "MartError", "ModelError", "QueryError", "Result", "init", "open"]
