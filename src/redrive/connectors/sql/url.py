"""The URL of a database server."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from redrive.definitions.section import Section


@dataclass(frozen=True)
class ServerUrl:
    user: str
    password: str = field(repr=False)
    hosts: tuple[tuple[str, str], ...]
    """Each with its port, which may be empty."""
    database: str
    options: dict[str, str] = field(repr=False)

    def address(self, scheme: str, default_port: int) -> str:
        """Free of secrets, and the same for each spelling of one database."""
        hosts = ",".join(f"{host or 'localhost'}:{port or default_port}" for host, port in self.hosts)
        return f"{scheme}://{hosts}/{self.database}"


def server_url(settings: Section) -> ServerUrl:
    """Reads the URL. Since a password comes from the environment as it is, it may hold `@`, `/` or `#`."""
    text = str(settings.values["url"])
    found = _WELL_FORMED.fullmatch(text) or _RAW_PASSWORD.fullmatch(text)
    hosts = [_HOST.fullmatch(host) for host in found["hosts"].split(",")] if found else []
    if not found or not all(hosts):
        raise settings.error("url must look like scheme://user:password@host:port/database.", "url")
    pairs = (option.partition("=") for option in (found["options"] or "").split("&") if option)
    return ServerUrl(
        user=unquote(found["user"] or ""),
        password=unquote(found["password"] or ""),
        hosts=tuple((unquote(host[1].strip("[]")), host[2] or "") for host in hosts if host),
        database=unquote(found["database"] or ""),
        options={name: unquote(value) for name, _, value in pairs},
    )


_PLACE = r"(?P<hosts>[^/?@:]*(?::[\d:]*)?|[^/?@]*[],][^/?@]*)(?:/(?P<database>[^?@]*))?(?:\?(?P<options>.*))?"
_WELL_FORMED = re.compile(rf"[\w+]+://(?:(?P<user>[^:/?]*)(?::(?P<password>[^/?]*))?@)?{_PLACE}")
_RAW_PASSWORD = re.compile(rf"[\w+]+://(?P<user>[^:/?]*):(?P<password>.*)@{_PLACE}")
_HOST = re.compile(r"(\[[^\]]*\]|[^:]*)(?::(\d{1,5}))?")
