"""redrive.yaml and the four kinds of integration, with their mappings and steps."""

from dataclasses import replace
from functools import reduce
from operator import or_

from redrive.connectors.http.spelled import TARGETS_OWN, SpelledSettings
from redrive.definitions import flow, imports, links, options, replication, sync
from redrive.definitions.folder import ProjectSettings
from redrive.definitions.schedule import Schedule
from redrive.definitions.section import Settings
from redrive.definitions.webhook import Webhook
from redrive.definitions.writing import WriteSettings
from redrive.engine.flows.polling import PollSettings
from redrive.steps.notify import NotifySettings
from redrive.steps.request import Content
from scripts.schemas import connectors
from scripts.schemas.connectors import API_TARGET, SOURCES, TABLE_TARGET, TARGET, THROUGH
from scripts.schemas.keys import MODELS, Key, keys_of
from scripts.schemas.parts import OTHER_CONNECTOR, Part, changed, definitions, describe, without
from scripts.schemas.shapes import (
    ANYTHING,
    DURATION,
    EXPRESSION,
    NAMES,
    NULL,
    SCALAR,
    TEXT,
    Schema,
    Shape,
    choice,
    list_of,
    mapping_to,
    plain_or_mapping,
    spelled_like,
    whole_number,
)

PROJECT = describe(
    "Project",
    ProjectSettings,
    connections=mapping_to(connectors.CONNECTION) | NULL,
    snapshots=plain_or_mapping(TEXT | NULL, connectors.S3.shape),
)

# Mappings

CONSTANT = Part("Constant", {"constant": Key(ANYTHING, "This value as it stands.", required=True)})
_VALUE = plain_or_mapping(EXPRESSION | NULL, CONSTANT.shape)
_MATCH = mapping_to(_VALUE, 1)
_PLACE = {
    "table": replace(TABLE_TARGET.keys["table"], required=False),
    "find": API_TARGET.keys["find"],
}
_OR_NULL = NULL.called("`null`")
LOOKUP = Part(
    "Lookup rule",
    {"connection": Key(TEXT, "Where to look. Default: the target's.")}
    | _PLACE
    | keys_of(
        links.LookupSettings,
        match=_MATCH,
        if_many=choice(["fail", "first"]) | _OR_NULL,
    ),
    one_of=[*_PLACE],
)
RELATION = describe("Relation rule", links.RelationSettings, match=_MATCH)
_RULES = {
    "constant": replace(CONSTANT.keys["constant"], required=False),
    "lookup": Key(LOOKUP.shape | OTHER_CONNECTOR, "A value of the matching row in a table or an API."),
    "relation": Key(RELATION.shape, "In an import: the key that another task's record has in its target."),
}
RULE = Part("Rule", _RULES, one_of=[*_RULES])
_MAPPING = mapping_to(plain_or_mapping(EXPRESSION | NULL, RULE.shape)) | NULL
WRITING = describe("Writing", WriteSettings, target=TARGET, mapping=_MAPPING)

# Every integration

SCHEDULE = describe("Schedule", Schedule, ("cron", "every"))
REPLAYS = describe("Replays", options.Replays)
AUTOREPLAY = describe("Autoreplay", options.Autoreplay)
_KINDS = ("import", "replication", "sync", "flow")
_LIMIT = whole_number({"minimum": 0}) | spelled_like("percentage", r"[0-9]+(\.[0-9]+)? ?%", "100 or 5%")
INTEGRATION = describe(
    "Integration",
    options.Options,
    kind=Shape({"enum": [*_KINDS]}, tuple(f"[`{kind}`](#{kind})" for kind in _KINDS)),
    max_failures=_LIMIT | NULL,
)


def _extending(base: Part, title: str, model: type[Settings], **given: Shape) -> Part:
    """For a model whose base class is described already."""
    keys = keys_of(model, **{name: key.shape for name, key in base.keys.items()}, **given)
    part = Part(title, without(keys, base.keys), [base])
    MODELS[model] = part.shape
    return part


def _any_of(parts: list[Part]) -> Shape:
    return reduce(or_, (part.shape for part in parts)) | OTHER_CONNECTOR


# Imports, replications and syncs

_CONDITION = EXPRESSION | NULL
TASK = _extending(WRITING, "Task", imports.Task, source=_any_of([*SOURCES]), where=_CONDITION)
IMPORT = _extending(INTEGRATION, "Import", imports.Import)

_REPLICATED = (connectors.TABLE_SOURCE, connectors.API_SOURCE, connectors.TAP_SOURCE)
# An object's source is its own keys over the shared ones, so neither needs to be whole.
_SOURCE_KEYS = {
    name: replace(key, required=False)
    for part in reversed(_REPLICATED)
    for name, key in part.all_keys.items()
}
_SOURCE_KEYS = changed(_SOURCE_KEYS, "cursor", shape=SCALAR | connectors.CURSOR.shape | NULL)
SHARED_SOURCE = Part(
    "Replication source",
    {"schema": Key(TEXT, "The schema that holds the source's tables.")},
    _REPLICATED,
    merged=_SOURCE_KEYS,
)
OBJECT = Part("Replicated object", keys_of(replication.ObjectSettings), [SHARED_SOURCE])
PLACE = describe("Replication target", replication.Place)
_OBJECTS = list_of(plain_or_mapping(TEXT, OBJECT.shape), 1) | NULL
REPLICATION = replace(
    _extending(
        INTEGRATION,
        "Replication",
        replication.Replication,
        source=_any_of([SHARED_SOURCE]),
        objects=ANYTHING.called(*_OBJECTS.words),
    ),
    rules={
        "if": {"required": ["source"], "properties": {"source": OTHER_CONNECTOR.schema}},
        "else": {"properties": {"objects": _OBJECTS.schema}},
    },
)

END = describe("Side", sync.End)
PAIR = describe("Pair of tables", sync.TablePair)
SYNC = _extending(INTEGRATION, "Sync", sync.Sync)

# Flows

WEBHOOK = describe("Webhook", Webhook)
POLL = describe("Poll", PollSettings)
_POLLED = [Part(f"Polled {part.name}", {}, [part, POLL], part.one_of) for part in SOURCES]
TRIGGER = describe(
    "Trigger",
    flow.Trigger,
    flow.TRIGGERS,
    webhook=WEBHOOK.shape,
    poll=_any_of(_POLLED).called(f"a source, with the keys of {POLL.shape.words[0]}"),
    failure=Shape({"type": ["object", "null"], "additionalProperties": False}, ("`{}`",)),
)

_FIELDS = mapping_to(ANYTHING).called("map to expression")
LOOKUP_STEP = Part(
    "Lookup step",
    THROUGH | _PLACE | keys_of(flow.FindSettings, match=_MATCH, returns=NAMES),
    one_of=[*_PLACE],
)
HTTP_STEP = Part(
    "HTTP step",
    THROUGH
    | without(keys_of(SpelledSettings), TARGETS_OWN)
    | {"json": Key(ANYTHING, "A JSON body: an expression, or mappings and lists of expressions.")}
    | keys_of(
        Content,
        params=_FIELDS | EXPRESSION | NULL,
        headers=mapping_to(SCALAR) | NULL,
        form=_FIELDS | EXPRESSION | NULL,
        text=SCALAR | NULL,
    ),
)
NOTIFY_STEP = describe("Notify step", NotifySettings, text=SCALAR, title=SCALAR | NULL)
UNTIL = Part("Delay", {"until": Key(_VALUE, "The time to wait for.", required=True)})
STEP = describe(
    "Step",
    flow.FlowStep,
    flow.STEP_TYPES,
    when=_CONDITION,
    for_each=(TEXT | NULL).called("expression"),
    filter=EXPRESSION,
    set=_FIELDS,
    lookup=_any_of([LOOKUP_STEP]),
    http=HTTP_STEP.shape,
    notify=NOTIFY_STEP.shape,
    delay=plain_or_mapping(DURATION, UNTIL.shape),
)
FLOW = _extending(INTEGRATION, "Flow", flow.Flow)

KINDS = (IMPORT, REPLICATION, SYNC, FLOW)


def _document(title: str, schema: Schema) -> Schema:
    draft = "http://json-schema.org/draft-07/schema#"
    return {"$schema": draft, **schema, "title": title, "definitions": definitions(schema)}


def project_schema() -> Schema:
    # A file that holds only comments is null.
    return _document("Redrive project", PROJECT.schema | {"type": ["object", "null"]})


def integration_schema() -> Schema:
    by_kind = [
        {
            "if": {"required": ["kind"], "properties": {"kind": {"const": kind.name}}},
            "then": kind.shape.schema,
        }
        for kind in KINDS
    ]
    kind = {"kind": INTEGRATION.schema["properties"]["kind"]}
    return _document(
        "Redrive integration", {"type": "object", "required": ["kind"], "properties": kind, "allOf": by_kind}
    )
