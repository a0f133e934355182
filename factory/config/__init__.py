"""Reading, explaining and editing config.toml. The settings themselves are in `factory.domain.config`."""

from factory.config.loading import load

__all__ = ["load"]
