"""Connections, sources and targets, put together as the engine hands their keys out."""

from redrive.bucket import S3Settings
from redrive.connectors.files import settings as files
from redrive.connectors.files.sftp import SftpSettings
from redrive.connectors.http import endpoints, paging
from redrive.connectors.http import settings as http
from redrive.connectors.http import source as http_source
from redrive.connectors.singer.source import SingerSettings
from redrive.connectors.sql import connection as sql
from redrive.connectors.sql import source as sql_source
from redrive.definitions.reading import TYPES, Reading
from scripts.schemas.keys import Key, keys_of
from scripts.schemas.parts import OTHER_CONNECTOR, Part, describe
from scripts.schemas.shapes import (
    ANYTHING,
    NAMES,
    NULL,
    SCALAR,
    TEXT,
    Shape,
    choice,
    list_of,
    mapping_to,
    plain_or_mapping,
    spelled_like,
    whole_number,
)

_RATE = spelled_like("rate", r"[0-9]+(\.[0-9]+)? ?/ ?[0-9.]*[smhd]", "50/s, 600/m or 100/10s")

BASIC = describe("Basic", http.Basic)
OAUTH2 = describe("OAuth2", http.OAuth2)
AUTH = describe("Auth", http.Auth, http.Auth.keys())
SERVER = describe("Database server", sql.ServerSettings)
SQLITE = describe("SQLite", sql.DatabaseSettings)
API = describe("API", http.HttpSettings, spacing=_RATE)
SFTP = describe("SFTP", SftpSettings)
S3 = describe("S3", S3Settings)

_ANY_OWN = SERVER.shape | SQLITE.shape | API.shape | SFTP.shape | S3.shape
# Any other scheme is another package's, whose keys are not known here.
_BY_START = {
    "(postgres|postgresql|mysql|mariadb)://": SERVER.shape,
    "sqlite://": SQLITE.shape,
    "https?://": API.shape,
    "sftp://": SFTP.shape,
    "s3://": S3.shape,
    r"\$\{": _ANY_OWN,
}
_URL = spelled_like("URL", r"[\w+.-]+://.*", "postgresql://user@host/db")
_WITH_URL = {
    "required": ["url"],
    "properties": {"url": {"description": "Its start says what kind of system it is."} | _URL.schema},
    "allOf": [
        {"if": {"required": ["url"], "properties": {"url": {"pattern": f"^{start}"}}}, "then": shape.schema}
        for start, shape in _BY_START.items()
    ],
}
CONNECTION = plain_or_mapping(_URL, Shape(_WITH_URL, _ANY_OWN.words))

THROUGH = {"connection": Key(TEXT, "A connection's name in redrive.yaml.", required=True)}
_STORE = {"connection": Key(TEXT | NULL, "An SFTP or S3 connection's name. Default: this machine.")}

_TYPE = choice(TYPES, r"[A-Z]\w*|\w+ *\([0-9, ]+\)").called("[type](values.md)")
_MARK = choice([".", ","], "[.,]").called("text")
VALUES = describe(
    "Values",
    Reading,
    types=mapping_to(_TYPE),
    nulls=(TEXT | NULL | list_of(TEXT | NULL)).called(*NAMES.words),
    date_format=TEXT | mapping_to(TEXT) | NULL,
    decimal=_MARK | mapping_to(_MARK) | NULL,
)

_HEADER = whole_number({"minimum": 1}) | list_of(TEXT, 1) | Shape({"type": "boolean"}, ("`false`",))
FILE_SOURCE = Part("File source", _STORE | keys_of(files.SourceSettings, header=_HEADER), [VALUES])
TABLE_SOURCE = Part(
    "Table source", THROUGH | keys_of(sql_source.SourceSettings), [VALUES], one_of=("table", "query")
)

TOKEN = describe("Page token", paging.Token)
COUNTER = describe("Page counter", paging.Counter)
_COUNTED = Shape({"const": True}, ("`true`",)) | TEXT | COUNTER.shape | NULL
PAGING = describe("Paging", paging.Paging, paging.KINDS, page=_COUNTED, offset=_COUNTED)
CURSOR = describe("API cursor", http_source.CursorSettings)
API_SOURCE = Part(
    "API source",
    THROUGH
    | keys_of(
        http_source.SourceSettings,
        params=mapping_to((SCALAR | list_of(SCALAR)).called(*NAMES.words)),
        paginate=PAGING.shape | NULL,
        cursor=TEXT | CURSOR.shape | NULL,
    ),
    [VALUES],
)
TAP_SOURCE = Part(
    "Singer source",
    keys_of(SingerSettings, singer=TEXT | list_of(TEXT, 1), config=mapping_to(ANYTHING)),
    [VALUES],
)
SOURCES = (FILE_SOURCE, TABLE_SOURCE, API_SOURCE, TAP_SOURCE)

TABLE_TARGET = Part("Table target", THROUGH | keys_of(sql.TargetSettings))
FILE_TARGET = Part(
    "File target", _STORE | keys_of(files.TargetSettings, format=choice(map(str, files.WRITTEN)) | NULL)
)
FIND = describe("Find request", endpoints.Find)
CREATE = describe("Create request", endpoints.Endpoint)
UPDATE = describe("Update request", endpoints.Update)
DELETE = describe("Delete request", endpoints.Delete)
API_TARGET = Part("API target", THROUGH | keys_of(endpoints.TargetSettings))
TARGET = TABLE_TARGET.shape | FILE_TARGET.shape | API_TARGET.shape | OTHER_CONNECTOR
