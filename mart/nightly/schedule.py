"""Schedules that need neither a working folder nor an environment."""

import hashlib
import re
import shlex
import sys
from datetime import time
from pathlib import Path

from warehouse.errors import MartError


def cron_line(folder: Path, at: time) -> str:
    # cron ends a command at any %, and takes the backslash off an escaped one before the shell reads it.
    command = shlex.join(_command(folder)).replace("%", r"'\%'")
    return f"{at.minute} {at.hour} * * * {command}\n"


def systemd_script(folder: Path, at: time) -> str:
    """Shell commands that install and start a user's timer. It makes up for a night when the machine was off."""
    name = f"mart-nightly-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
    program, *arguments = _command(folder)
    command = " ".join(map(_unit_word, [program, *(argument.replace("$", "$$") for argument in arguments)]))
    return f"""\
mkdir -p ~/.config/systemd/user
cat > ~/.config/systemd/user/{name}.service <<'END'
[Unit]
Description=mart nightly

[Service]
Type=oneshot
ExecStart={command}
END
cat > ~/.config/systemd/user/{name}.timer <<'END'
[Unit]
Description=mart nightly

[Timer]
OnCalendar=*-*-* {at:%H:%M}:00
Persistent=true

[Install]
WantedBy=timers.target
END
systemctl --user daemon-reload
systemctl --user enable --now {name}.timer
"""


def _command(folder: Path) -> list[str]:
    """-P keeps files in the working folder from being imported in place of the packages."""
    words = [sys.executable, "-P", "-m", "mart", "-C", str(folder), "nightly"]
    if not all(word.isprintable() for word in words):
        raise MartError("A schedule cannot hold a path with a line break or a control character. Rename the folder.")
    return words


def _unit_word(word: str) -> str:
    if re.fullmatch(r"[\w./-]+", word):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
