"""From config.toml to a `Config`. Every command pays for this, so what explains a mistake is imported only then."""

import tomllib
from pathlib import Path

import msgspec

from factory.config.meaning import mistakes, settled
from factory.domain.config import Config
from factory.domain.errors import BadInput
from factory.host.home import Home

MAX_CHARACTERS = 1_000_000


def load(home: Home) -> Config:
    """The owner's settings, with paths made absolute. A missing file means the defaults."""
    return parse(read(home.config), home)


def read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        # A link to nowhere is not a missing file: the defaults would silently replace the owner's limits.
        if isinstance(error, FileNotFoundError) and not path.is_symlink():
            return ""
        raise BadInput(f"{path}: cannot be read: {error.strerror}") from None


def parse(text: str, home: Home) -> Config:
    """What `load` would give if config.toml held this text."""
    table = parse_toml(text, home.config)
    try:
        config = msgspec.convert(table, Config)
    except msgspec.ValidationError as error:
        from factory.config.explain import shape_mistakes

        raise BadInput(f"{home.config}: {next(shape_mistakes(table), error)}") from None
    if mistake := next(mistakes(config, home), None):
        raise BadInput(f"{home.config}: {mistake}")
    return settled(config, home)


def parse_toml(text: str, path: Path) -> dict[str, object]:
    if len(text) > MAX_CHARACTERS:
        raise BadInput(f"{path}: longer than the limit of {MAX_CHARACTERS:,} characters")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise BadInput(f"{path}: nested too deeply") from None
    except ValueError as error:
        from factory.config.explain import syntax_mistake

        raise BadInput(f"{path}: {syntax_mistake(text, error)}") from None
