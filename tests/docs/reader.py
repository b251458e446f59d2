"""Someone at a terminal who does what a page says."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.docs.pages import commands, exchanges, matches
from tests.support import ROOT, run
from tests.web.serving import serving
from warehouse.model import parse_model

# The only other programs on the PATH, so that an unmarked block cannot install or schedule anything.
_PROGRAMS = ("cat", "cp", "curl", "echo", "env", "find", "head", "ls", "mkdir", "mktemp", "mv", "rm", "sort", "unzip")
_BASH = shutil.which("bash")
_HTTP_PORT, _MYSQL_PORT = ":8642", ":3307"


class Reader:
    def __init__(self, home, monkeypatch, servers):
        self._home, self._monkeypatch, self._servers = home, monkeypatch, servers
        self._ports = {}
        self._namespace = {}
        (home / "bin").mkdir(parents=True)
        for program in filter(None, map(shutil.which, _PROGRAMS)):
            (home / "bin" / Path(program).name).symlink_to(program)
        (home / "bin" / "mart").symlink_to(Path(sys.executable).with_name("mart"))
        (home / ".curlrc").write_text('fail\nnoproxy = "*"\n')
        for name, value in {"PATH": home / "bin", "HOME": home, "TMPDIR": home, "MART_TOKEN": "secret"}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.delenv("MART_DIR", raising=False)

    def follow(self, block, compare=True):
        for command in commands(block.marks.get("first", "")):
            self._type(command)
        if block.language == "sh":
            for command in commands(block.text):
                self._type(command)
        elif block.language == "console":
            for command, shown in exchanges(block.text):
                outputs = self._type(command, code=int(shown.startswith("Error")))
                if compare and shown and outputs:
                    assert any(matches(shown, output) for output in outputs), f"{command} printed:\n{outputs[-1]}"
        elif block.language == "python":
            exec(compile(self._with_ports(block.text), block.place, "exec"), self._namespace)
        elif block.language == "toml":
            _edit_model(Path("mart.toml"), block.text)

    def _type(self, command, code=0):
        """Run a command. Returns its standard output, and that with the notes."""
        if benchmark := re.match(r"python (?:-m )?(benchmarks\S*)", command):
            assert any(ROOT.glob(benchmark[1].removesuffix(".py").replace(".", "/") + "*")), command
            return None
        words = _plain_words(command)
        if words[:1] != ["mart"]:
            return self._in_bash(self._with_ports(command), code)
        if "serve" in words:
            return self._serve(words[2] if words[1] == "-C" else ".")
        # In this process, which has already paid for the imports.
        stdin = Path(words[-1]).read_text() if words[-2] == "<" else None
        result = run(*words[1 : -2 if stdin else None], code=code, stdin=stdin)
        return result.stdout, result.output

    def _in_bash(self, command, code):
        saved = self._home / "environment"
        script = f"trap 'env -0 > {shlex.quote(str(saved))}' EXIT\n{command}"
        done = subprocess.run(
            [_BASH, "-eo", "pipefail", "-c", script], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == code, f"{command}\n{done.stderr}"
        for name, _, value in (entry.partition("=") for entry in saved.read_text().split("\0") if entry):
            self._monkeypatch.setenv(name, value)
        self._monkeypatch.chdir(os.environ["PWD"])
        return done.stdout, done.stdout + done.stderr

    def _serve(self, folder):
        """On free ports, which stand for the default ones until the page ends."""
        server = self._servers.enter_context(serving(folder, os.environ["MART_TOKEN"]))
        self._ports = {_HTTP_PORT: server.url.rpartition(":")[2], _MYSQL_PORT: server.mysql_port}

    def _with_ports(self, text):
        for default in (_HTTP_PORT, _MYSQL_PORT):
            if default in text:
                assert self._ports, "The page has not started `mart serve`."
                text = text.replace(default, f":{self._ports[default]}")
        return text


def _plain_words(command):
    """A command's words, or none if it needs a shell for more than `< FILE`."""
    words = shlex.split(command, comments=True)
    bare = re.sub(r"""'[^']*'|"[^"$`]*"|\s#.*""", "", command)
    return [] if re.search(r"[|&;>$`*?(]", bare) else words


def _edit_model(path, addition):
    content = _merged(tomllib.loads(path.read_text()) if path.exists() else {}, tomllib.loads(addition))
    lines = {key: f"{key} = {_inline(value)}\n" for key, value in content.items()}
    parse_model("".join(lines.values()))
    lines.pop("spark", None)  # it names a cluster, which a later block must not try to reach
    path.write_text("".join(lines.values()))


def _merged(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


def _inline(value):
    if not isinstance(value, dict):
        return json.dumps(value)
    return "{" + ", ".join(f"{json.dumps(key)} = {_inline(item)}" for key, item in value.items()) + "}"
