"""The prompt that `mart sql` opens at a terminal."""

from collections.abc import Callable
from pathlib import Path

import duckdb
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory, History, InMemoryHistory

from mart.cli.output import note
from mart.store import Store
from olap.rewrite.statement import tokens
from warehouse.database import fetch, interruptible
from warehouse.errors import MartError
from warehouse.snapshot import Snapshot

_HISTORY_FILE = "~/.mart_history"
_LEAVING = ("exit", "quit", ".exit", ".quit", "\\q")
_KEYWORDS = (
    *("select", "distinct", "from", "join", "using", "where", "between", "group by", "rollup", "grouping sets"),
    *("having", "filter", "order by", "limit", "describe", "summarize", "show tables", "count(", "measure("),
)


def converse(store: Store, answer: Callable[[str], None]) -> None:
    """Answer statements until the input ends. A mistake or Ctrl-C abandons only the statement at hand."""
    snapshot = store.snapshot()
    session: PromptSession[str] = PromptSession(
        "mart> ",
        prompt_continuation="  ... ",
        multiline=Condition(lambda: not _is_finished(session.default_buffer.text)),
        history=_history(),
        completer=WordCompleter(known_words(snapshot), ignore_case=True),
        complete_while_typing=False,
    )
    note(f"Cubes: {', '.join(snapshot.model.cubes)}. End a statement with ; Tab completes names, and Ctrl-D leaves.")
    while True:
        try:
            text = session.prompt()
            if _command(text) in _LEAVING:
                return
            if _command(text):
                with interruptible():
                    answer(text)
        except EOFError:
            return
        except KeyboardInterrupt:
            continue
        except (MartError, duckdb.Error, OSError) as error:
            note(f"Error: {error}")


def _command(text: str) -> str:
    return text.strip().rstrip(";").strip().lower()


def _is_finished(text: str) -> bool:
    """
    >>> [_is_finished(text) for text in ("select 1", "select ';", "select 1; -- one", "quit")]
    [False, False, True, True]
    """
    return tokens(text)[1][-1:] in ([], [";"]) or _command(text) in _LEAVING


def _history() -> History:
    path = Path(_HISTORY_FILE).expanduser()
    try:
        path.touch(mode=0o600)  # queries can name people
    except OSError:
        return InMemoryHistory()
    return FileHistory(path)


def known_words(snapshot: Snapshot) -> list[str]:
    stored = fetch(
        snapshot.con,
        "SELECT table_name, column_name FROM duckdb_columns() WHERE NOT internal AND schema_name = 'main'",
    )
    modelled = [name for cube in snapshot.model.cubes.values() for name in (cube.name, *cube.levels, *cube.measures)]
    return list(dict.fromkeys([*modelled, *sorted(name for names in stored for name in names), *_KEYWORDS]))
