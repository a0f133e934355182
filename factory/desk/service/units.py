"""The units that drive a factory. Their files are in its home, and the manager links to them."""

import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import jinja2

from factory.assets import ASSETS
from factory.domain.errors import BadInput
from factory.host import systemd
from factory.host.home import Home
from factory.host.locks import held

TICK, WEB = "tick.service", "web.service"
TRIGGERS = ("tick.timer", "tick.path")


def folder(home: Home) -> Path:
    return home.root / "units"


def render(home: Home, path: str, port: int | None) -> dict[str, str]:
    """Each unit's text, by its name. Without a port there is no web UI."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS / "systemd"), undefined=jinja2.StrictUndefined, keep_trailing_newline=True
    )
    templates.filters |= {"literal": _literal, "word": _word, "command": _command}
    values = {"home": home.root, "python": sys.executable, "path": path, "port": port, "period": systemd.PERIOD}
    values["environment"] = systemd.environment_pattern(home)
    parts = (TICK, *TRIGGERS, *([WEB] if port else []))
    return {systemd.unit(home, part): templates.get_template(f"{part}.j2").render(values) for part in parts}


def install(home: Home, texts: dict[str, str]) -> None:
    """Enable them, and start those that keep running."""
    folder(home).mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder(home) / name).write_text(text, encoding="utf-8")
    systemd.systemctl("enable", "--force", *(str(folder(home) / name) for name in texts))
    systemd.systemctl("start", *(name for name in texts if name != systemd.unit(home, TICK)))


def remove(home: Home) -> None:
    """Runs are units of their own, and go on. A tick that is under way finishes first."""
    _stop(home, *TRIGGERS, WEB, "alarm-*")
    with held(home.lock("tick"), wait=True):
        _stop(home, TICK)
    files = [file.name for file in folder(home).glob("factory-*")]
    # A listing that finds nothing is an error, so it is given one unit that always exists.
    listed = systemd.systemctl("list-unit-files", "--no-legend", "default.target", *files).split()
    if linked := [name for name in files if name in listed]:
        systemd.systemctl("disable", *linked)
    shutil.rmtree(folder(home), ignore_errors=True)


def _stop(home: Home, *parts: str) -> None:
    """As patterns, which unlike names may match nothing."""
    systemd.systemctl("stop", *(f"{systemd.unit(home, part)}*" for part in parts))


def _literal(value: object) -> str:
    if re.search(r"[\x00-\x1f\x7f]", text := str(value)):
        raise BadInput(f"systemd cannot name {text!r}; use a path without control characters")
    return text.replace("%", "%%")


def _word(value: object) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", _literal(value)) + '"'


def _command(argv: Sequence[object]) -> str:
    """With the colon, a dollar sign is only that."""
    return " ".join(map(_word, [f":{argv[0]}", *argv[1:]]))
