"""The settings that say where an API's next page is."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from redrive.definitions.section import Settings

KINDS = ("next_url", "link_header", "token", "page", "offset")


class Token(Settings):
    field: str
    """The dotted path to the token in an answer."""
    param: str
    """The query parameter that takes it."""


class Counter(Settings):
    """A page's number, or its first record's."""

    param: str | None = None
    """The query parameter that takes the number. Default: `page` or `offset`."""
    start: int | None = None
    """The first number. Default: `1` for pages, `0` for offsets."""
    size: int | None = Field(default=None, ge=1)
    """How many records to ask for in a page."""
    size_param: str = "limit"
    """The query parameter that takes `size`."""


def _counter(value: Any) -> Any:
    return {} if value is True else {"param": value} if isinstance(value, str) else value


class Paging(Settings):
    next_url: str | None = None
    """The dotted path to the next page's address in an answer."""
    link_header: bool = False
    """Follows the `Link` header's `rel="next"`."""
    token: Token | None = None
    """Sends back a token from each answer."""
    page: Annotated[Counter | None, BeforeValidator(_counter)] = None
    """Counts pages until one is empty. A word is the parameter's name."""
    offset: Annotated[Counter | None, BeforeValidator(_counter)] = None
    """Counts records until a page is empty. A word is the parameter's name."""
    has_more: str | None = None
    """The dotted path to a field that is false on the last page."""
    id: str = "id"
    """The dotted path to the field by which a record is known again when its other values have changed."""

    @model_validator(mode="before")
    @classmethod
    def _is_a_mapping(cls, value: Any) -> Any:
        if isinstance(value, str):
            raise ValueError("write it as a mapping, such as {link_header: true} or {next_url: links.next}.")
        return value

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(KINDS)}.")
        return self

    @property
    def fields(self) -> list[str]:
        """The paths in a page's body that it depends on."""
        return [path for path in (self.next_url, self.token and self.token.field, self.has_more) if path]
