"""The TLS options of a MySQL URL. The driver's own reading of them leaves a server unverified."""

from collections.abc import Mapping
from typing import Any

from redrive.definitions.section import Section
from redrive.model.errors import IntegrationError

_FILES = ("ssl_ca", "ssl_cert", "ssl_key")
_SWITCHES = ("ssl_verify_cert", "ssl_verify_identity", "ssl_disabled")
OPTIONS = (*_FILES, *_SWITCHES)

_TRUTHS = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(("false", "0", "no", "off"), False)


def validate(options: Mapping[str, str], settings: Section) -> None:
    """Refuse the values that would turn a safeguard off by mistake."""
    for name, value in options.items():
        if name in _FILES and not value:
            raise settings.error(f"{name} in url is empty. Give a file's path, or leave it out.", "url")
        if name in _SWITCHES and value.lower() not in _TRUTHS:
            raise settings.error(f"{name} in url must be true or false.", "url")
    if "ssl_key" in options and "ssl_cert" not in options:
        raise settings.error("ssl_key in url needs ssl_cert.", "url")
    if _is_on(options, "ssl_disabled") and (_verifies(options) or "ssl_cert" in options):
        raise settings.error(
            "ssl_disabled in url contradicts its other ssl options. Remove it, or them.", "url"
        )


def driver_options(options: Mapping[str, str]) -> dict[str, Any]:
    """Return PyMySQL's arguments. Given none, it uses TLS if the server offers it, and verifies nothing."""
    import ssl

    if _is_on(options, "ssl_disabled"):
        return {"ssl_disabled": True}
    if not (_verifies(options) or options.keys() & _FILES):
        return {}
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in MySQL's own client, the name is checked on request: a server's generated certificate has none.
    context.check_hostname = _is_on(options, "ssl_verify_identity")
    context.verify_mode = ssl.CERT_REQUIRED if _verifies(options) else ssl.CERT_NONE
    try:
        if "ssl_ca" in options:
            context.load_verify_locations(options["ssl_ca"])
        else:
            context.load_default_certs()
        if "ssl_cert" in options:
            # Without a password, OpenSSL would wait on the terminal for that of an encrypted key.
            context.load_cert_chain(options["ssl_cert"], options.get("ssl_key"), password="")
    except OSError as error:
        files = " or ".join(f"{name} {options[name]}" for name in _FILES if name in options)
        why = (
            "it must be a PEM file with no passphrase" if isinstance(error, ssl.SSLError) else error.strerror
        )
        raise IntegrationError(f"Cannot read {files}: {why}. Check the connection in redrive.yaml.") from None
    return {"ssl": context}


def _verifies(options: Mapping[str, str]) -> bool:
    by_default = "ssl_ca" in options
    return _is_on(options, "ssl_verify_identity") or _is_on(options, "ssl_verify_cert", by_default)


def _is_on(options: Mapping[str, str], name: str, default: bool = False) -> bool:
    return _TRUTHS[options[name].lower()] if name in options else default
