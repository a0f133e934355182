"""The sandbox's environment variables: an allow-list, since any other may hold a credential."""

import os
from pathlib import Path

from factory.host.author import IDENTITY
from factory.host.sandbox import toolchains

_CERTIFICATES = (
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT",
    "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "NIX_SSL_CERT_FILE", "AWS_CA_BUNDLE",
)  # fmt: skip
_SETTINGS = (
    "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "JAVA_HOME", "GOROOT", "PYENV_VERSION", "RUSTUP_TOOLCHAIN",
    "UV_NATIVE_TLS",
)  # fmt: skip
_MIRRORS = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "NPM_CONFIG_REGISTRY", "GOPROXY")
_FIXED = {
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "USER": "factory",
    "LOGNAME": "factory",
    **IDENTITY,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": "true",
}


def base(home: Path, tmp: Path) -> dict[str, str]:
    passed = _owners(*_CERTIFICATES, *_SETTINGS)
    mirrors = {name: url for name, url in _owners(*_MIRRORS).items() if "@" not in url}
    path = os.pathsep.join(map(str, toolchains.search_path()))
    places = {"PATH": path, "HOME": str(home), "TMPDIR": str(tmp)}
    return _FIXED | passed | mirrors | toolchains.manager_variables() | places


def certificates() -> list[Path]:
    return [Path(path) for path in _owners(*_CERTIFICATES).values() if path.startswith("/")]


def through_proxy(port: int) -> dict[str, str]:
    url, local = f"http://127.0.0.1:{port}", "localhost,127.0.0.1,::1"
    usual = {"http_proxy": url, "https_proxy": url, "no_proxy": local}
    java = " ".join(f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}" for scheme in ("http", "https"))
    opt_ins = {"NODE_USE_ENV_PROXY": "1", "GRADLE_OPTS": java, "MAVEN_OPTS": java}
    return usual | {name.upper(): value for name, value in usual.items()} | opt_ins


def _owners(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if os.environ.get(name)}
