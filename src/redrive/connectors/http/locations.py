"""Says which collection of which account a request is about, as far as its definition tells."""

from dataclasses import replace

from yarl import URL

from redrive.connectors.connection import Site
from redrive.connectors.http.paths import PathTemplate
from redrive.connectors.http.settings import HttpSettings
from redrive.model.location import Location, disguised

_PART = "{}"


def of_account(settings: HttpSettings, site: Site) -> Location:
    """Locates a connection. Two with one origin may be different customers', unless they log in alike."""
    url = URL(settings.url)
    origin = f"{url.scheme}://{url.host_port_subcomponent}"
    login = repr((origin, url.user, url.password, settings.model_dump(include={"headers", "auth"})))
    root = Location(frozenset([f"{origin} {site.state.name}"]), (), login=login)
    return _under(root, url.raw_path, url.raw_query_string)


def of_path(account: Location, template: PathTemplate) -> Location:
    """Locates an endpoint. What each record fills in is left out, so /contacts/{id} is where /contacts is."""
    path, _, query = _PART.join(template.literals).partition("?")
    return _under(account, path, query)


def _under(base: Location, path: str, query: str) -> Location:
    segments = (disguised(each) for each in path.split("/") if each not in ("", _PART))
    fixed = {disguised(each) for each in query.split("&") if each and _PART not in each}
    return replace(base, path=(*base.path, *segments), scope=base.scope | fixed)
