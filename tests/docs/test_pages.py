"""Every page of the manual does what it says, and the manual covers the command line."""

import re
import shutil
from contextlib import ExitStack, chdir

import click
import pytest

from mart.cli import main
from tests.docs.pages import PAGES, blocks
from tests.docs.reader import Reader
from tests.support import DATA, ROOT, run

MARKS = {"not run", "first", "on the public data"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
def test_following_the_page(page, start, tmp_path, monkeypatch, request):
    is_example = page.is_relative_to(ROOT / "examples")
    monkeypatch.chdir(shutil.copytree(page.parent if is_example else start, tmp_path / "here", symlinks=True))
    with ExitStack() as servers:
        reader = Reader(tmp_path / "home", monkeypatch, servers)
        for block in blocks(page):
            print(f"Following {block.place}")
            assert block.language, f"{block.place}: name the block's language, such as sh or text"
            assert block.marks.keys() <= MARKS, block.place
            if "not run" in block.marks:
                if block.language == "python":
                    compile(block.text, block.place, "exec")
            elif "on the public data" in block.marks and DATA.is_dir():
                with chdir(_public_data(request.getfixturevalue("bank_mart"), tmp_path / "public")):
                    reader.follow(block)
            else:
                reader.follow(block, compare="on the public data" not in block.marks)
    if is_example:
        run("check")


def _public_data(bank_mart, folder):
    if not folder.exists():
        shutil.copytree(bank_mart.folder, folder, symlinks=True)
        for path in [*DATA.glob("bank/bank*"), *DATA.glob("golf/*")]:
            (folder / path.name).symlink_to(path)
    return folder


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", _prose(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", _prose(linked), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], target


def _prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


@each_page
def test_a_command_that_is_not_run_has_the_options_given_to_it(page):
    unrun = "\n".join(block.text for block in blocks(page) if "not run" in block.marks)
    for text in re.findall(r"`mart\s([^`]+)`", _prose(page)) + re.findall(r"\bmart ([^|#)\n]+)", unrun):
        command, words = main, re.sub(r"^-C \S+", "", text).split()
        while isinstance(command, click.Group) and words and words[0].isalpha() and words[0].islower():
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, text
        if not isinstance(command, click.Group):
            known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
            assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(words))) <= known, text


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_every_command_and_option_is_documented():
    manual = "\n".join(page.read_text() for page in PAGES)
    missing = [name for name, _ in _commands() if name not in manual]
    missing += [
        f"{name} {option.opts[-1]}"
        for name, command in _commands()
        for option in command.params
        if isinstance(option, click.Option) and not any(re.search(rf"{flag}\b", manual) for flag in option.opts)
    ]
    assert missing == []


def _commands(group=main, words=("mart",)):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        if isinstance(command, click.Group):
            yield from _commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), command
