"""How to reach Nomad, from the variables that its own CLI reads."""

import os
import ssl
from pathlib import Path

from factory.domain.errors import BadInput

LOCAL = "http://127.0.0.1:4646"
FILES = ("NOMAD_CACERT", "NOMAD_CAPATH", "NOMAD_CLIENT_CERT", "NOMAD_CLIENT_KEY")
VARIABLES = ("NOMAD_ADDR", "NOMAD_NAMESPACE", "NOMAD_REGION", "NOMAD_TLS_SERVER_NAME", "NOMAD_SKIP_VERIFY", *FILES)
"""All but the token."""


def address(configured: str | None) -> str:
    return configured or os.environ.get("NOMAD_ADDR") or LOCAL


def headers() -> dict[str, str]:
    token = os.environ.get("NOMAD_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise BadInput("NOMAD_TOKEN is not a token. Set it to the Secret ID that `nomad acl token create` printed.")
    return {"X-Nomad-Token": token} if token else {}


def scope() -> dict[str, str]:
    return {name: value for name in ("namespace", "region") if (value := os.environ.get(f"NOMAD_{name.upper()}"))}


def absolute_files() -> dict[str, str]:
    """For a process that will have another working directory."""
    return {name: str(Path(os.environ[name]).absolute()) for name in FILES if os.environ.get(name)}


def tls() -> ssl.SSLContext:
    authority, folder = os.environ.get("NOMAD_CACERT") or None, os.environ.get("NOMAD_CAPATH")
    try:
        if folder and not authority:  # OpenSSL would read only files that are named by their hash.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            for entry in os.scandir(folder):
                context.load_verify_locations(entry)
        else:
            context = ssl.create_default_context(cafile=authority)
        if certificate := os.environ.get("NOMAD_CLIENT_CERT"):
            context.load_cert_chain(certificate, os.environ.get("NOMAD_CLIENT_KEY") or None)
    except OSError as error:
        names = ", ".join(absolute_files())
        raise BadInput(f"Nomad's certificates cannot be read ({error}). Check that {names} name PEM files.") from error
    if os.environ.get("NOMAD_SKIP_VERIFY", "").lower() in ("1", "t", "true"):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
