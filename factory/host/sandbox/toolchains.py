"""Finds the folders that the programs on the owner's PATH need.

A toolchain's folder often holds a registry token too, so its known parts are named and the rest stays out.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import factory

SYSTEM = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store")))

_LIBRARIES = ("bin", "lib", "lib64", "libexec", "include")
# A file that marks a kind of installation, and what that kind needs beside its libraries.
_KINDS = {
    "pyvenv.cfg": ("pyvenv.cfg", "share"),
    "conda-meta": ("conda-meta", "share", "ssl", "etc", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"),
    "shims": ("shims", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"),
    "pkg/tool": ("pkg", "src", "go.env", "VERSION"),
    "lib/modules": ("conf", "release", "jmods"),
    "Cellar": ("Cellar", "opt", "share"),
    "bin/mvn": ("boot", "conf"),
}
# Version managers look under $HOME, which is another folder inside: variable -> (default, parts).
_MANAGERS = {
    "PYENV_ROOT": (".pyenv", ()),
    "RBENV_ROOT": (".rbenv", ()),
    "ASDF_DATA_DIR": (".asdf", ()),
    "RUSTUP_HOME": (".rustup", ("toolchains", "settings.toml", "update-hashes")),
    "VOLTA_HOME": (".volta", ("tools",)),
}


def search_path() -> list[Path]:
    """The owner's PATH, less its relative and missing entries, where an agent could put a program of its own."""
    entries = dict.fromkeys(map(Path, os.get_exec_path()))
    return [entry for entry in entries if entry.is_absolute() and os.access(entry, os.X_OK)]


def manager_variables() -> dict[str, str]:
    roots = {name: os.environ.get(name) or str(Path.home() / default) for name, (default, _) in _MANAGERS.items()}
    if any(Path.home().glob(".local/lib/python3*")):
        roots["PYTHONUSERBASE"] = str(Path.home() / ".local")
    return {name: root for name, root in roots.items() if os.access(root, os.X_OK)}


def owners_toolchains() -> list[Path]:
    seen: set[Path] = set()
    paths = [path for folder in search_path() for path in _needs(folder, seen)]
    for name, root in manager_variables().items():
        paths += [Path(root, part) for part in _MANAGERS.get(name, ("", ()))[1]]
    return paths


def own_installation() -> list[Path]:
    """The factory's interpreter, environment and code: the bridge, the hooks and the bundled agent run on them."""
    prefixes = [path for prefix in {sys.prefix, sys.base_prefix} for path in _parts(Path(prefix))]
    return [Path(sys.executable), Path(factory.__file__).parent, *prefixes]


def _needs(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """A folder of programs, the installation around it, and those that its links lead to."""
    if not os.access(folder, os.R_OK | os.X_OK) or not folder.is_dir():
        return
    real = folder.resolve()
    yield folder
    if real in seen or real in (Path("/usr/bin"), Path("/usr/sbin")):
        return
    seen.add(real)
    if real.name in ("bin", "sbin", "shims", "condabin"):
        yield from _parts(real.parent)
    with os.scandir(real) as entries:
        links = [entry.path for entry in entries if entry.is_symlink() and os.access(entry, os.X_OK)]
    for link in links:
        yield from _linked_program(Path(link), seen)


def _linked_program(link: Path, seen: set[Path]) -> Iterator[Path]:
    program = link.resolve()
    if not program.is_file():
        return
    yield link
    if "node_modules" in program.parts:
        yield Path(*program.parts[: program.parts.index("node_modules") + 1])
    elif program.parent.name == "bin" and program.parent not in seen:
        yield from _needs(program.parent, seen)


def _parts(prefix: Path) -> list[Path]:
    if prefix == Path.home().resolve():
        return []
    extras = [part for mark, parts in _KINDS.items() if os.access(prefix / mark, os.F_OK) for part in parts]
    return [prefix / part for part in (*_LIBRARIES, *extras)]
