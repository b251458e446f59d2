from olap.statements import Statement
from tests.support import build
from warehouse.database import scalar


def test_only_small_queries_without_windows_skip_the_optimizer(tmp_path):
    snapshot = build(tmp_path, 'facts.sale = { key = "id", measures.sales.count = "*" }', sale="id\n1").store.snapshot()

    def is_optimized(rest, rows):
        statement = Statement(sql=f"SELECT current_setting('enable_optimizer'){rest}", rows_read=rows)
        return scalar(statement.connection(snapshot), statement.sql)

    assert not is_optimized("", 10)
    assert is_optimized("", 10_000_000)
    assert is_optimized(", sum(1) over ()", 10)
