"""The manual's pages, cut into their fenced blocks.

| Fence | What the tests do with it |
|---|---|
| `sh` | run each command, which must succeed |
| `console` | run each `$ command`, and compare the lines under it with its output; `...` and `…` match anything |
| `python` | run it, in one namespace for the page |
| `toml` | merge it into mart.toml, which must still be a model |
| any other language | nothing |

An HTML comment just above a fence marks it:

    <!-- not run: REASON -->
    <!-- first: SHELL COMMANDS, one a line -->    makes what the text assumes
    <!-- on the public data -->                   the output shown is compared only where that data is at hand
"""

import re
import shlex
from dataclasses import dataclass

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]

_BLOCK = re.compile(r"^((?:<!--(?:(?!-->).)*-->\n)*)```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_MARK = re.compile(r"<!--\s*([^:]*?)(?::\s*(.*?))?\s*-->", re.DOTALL)


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str
    marks: dict


def blocks(page):
    text = page.read_text()
    for found in _BLOCK.finditer(text):
        line = text.count("\n", 0, found.start(3))
        yield Block(f"{page.relative_to(ROOT)}:{line}", found[2], found[3], dict(_MARK.findall(found[1])))


def commands(text):
    r"""A shell block's commands. One goes on after a backslash, and while a quote is open.

    >>> list(commands("a 'b\nc'  # it's one\n\n# a remark\nd \\\n e"))
    ["a 'b\nc'  # it's one", 'd  e']
    """
    command = ""
    for line in text.replace("\\\n", "").splitlines(keepends=True):
        command += line
        try:
            words = shlex.split(command, comments=True)
        except ValueError:
            continue
        if words:
            yield command.strip()
        command = ""
    assert not command, f"A quote is left open in: {command}"


def exchanges(text):
    """A console block's commands, each with the output shown under it."""
    for exchange in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command = next(commands(exchange))
        yield command, exchange.removeprefix(command).strip()


def matches(shown, output):
    r"""Whether the output is what a page shows, but for spacing.

    >>> matches("a  1\n...\nz 2…", "a 1\nb 5\nz 26"), matches("a 1", "a 1\nb 5"), matches("a 1\n...", "a 15\nb 5")
    (True, False, False)
    """

    def lines(text):
        return [re.sub("--+", "--", " ".join(line.split())) + "\n" for line in text.splitlines() if line.strip()]

    pattern = "".join("(?:.*\n)*" if line == "...\n" else re.escape(line).replace("…", ".*") for line in lines(shown))
    return re.fullmatch(pattern, "".join(lines(output))) is not None
