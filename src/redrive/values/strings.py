"""Text to texts of limited kinds, and to booleans, UUIDs and bytes."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.types import ValueType
from redrive.values.converted import Converted, Fault, distinctly, each, matches, may_contain, split
from redrive.values.notation import Notation

HAS_NUL = Fault("has a NUL character, which the column cannot hold")

_TRUE = ("true", "t", "yes", "y", "on", "1", "1.0")
_FALSE = ("false", "f", "no", "n", "off", "0", "0.0")
UUID = "(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"


def to_text(text: pa.Array, type: ValueType, notation: Notation) -> Converted:
    result = Converted(text)
    if not type.holds_nul and may_contain(text, "\0"):
        result = result.refuse(pc.match_substring(text, "\0"), HAS_NUL)
    if type.labels:
        shown = ", ".join(type.labels[:20]) + (", …" if len(type.labels) > 20 else "")
        unknown = pc.invert(pc.is_in(text, pa.array(type.labels)))
        result = result.refuse(unknown, Fault("is not one of the column's labels", f"Choose from: {shown}."))
    if type.length is not None and (pc.max(pc.binary_length(text)).as_py() or 0) > type.length:
        noun = "character" if type.length == 1 else "characters"
        too_long = Fault(f"is longer than {type.length} {noun}", "A mapping can cut it with left().")
        result = result.refuse(pc.greater(pc.utf8_length(text), type.length), too_long)
    return result


def to_boolean(text: pa.Array, type: ValueType, notation: Notation) -> Converted:
    def read(text: pa.Array) -> Converted:
        words = pc.ascii_lower(pc.utf8_trim_whitespace(text))
        unknown = pc.invert(pc.is_in(words, pa.array(_TRUE + _FALSE)))
        return Converted(pc.is_in(words, pa.array(_TRUE))).refuse(unknown, Fault("is not true or false"))

    return distinctly(text, read)


def to_uuid(text: pa.Array, type: ValueType, notation: Notation) -> Converted:
    def respell(text: pa.Array) -> Converted:
        bare = pc.replace_substring_regex(
            pc.utf8_trim_whitespace(text), r"^(?:urn:uuid:(.*)|\{(.*)\})$", r"\1\2"
        )
        digits = r"^([0-9a-f]{8})([0-9a-f]{4})([0-9a-f]{4})([0-9a-f]{4})([0-9a-f]{12})$"
        hyphenated = pc.replace_substring_regex(bare, digits, r"\1-\2-\3-\4-\5")
        return Converted(hyphenated).require(UUID, Fault("is not a UUID"))

    text = pc.ascii_lower(text)
    return split(text, matches(text, UUID), Converted, respell)


def to_bytes(text: pa.Array, type: ValueType, notation: Notation) -> Converted:
    """`\\x00ff` is hexadecimal. Any other text stands for its own UTF-8."""

    def from_hex(text: pa.Array) -> Converted:
        checked = Converted(text).require(r"\\x(?:[0-9a-fA-F]{2})*", Fault("is not hexadecimal bytes"))
        return checked.then(each(lambda text: bytes.fromhex(text[2:]), pa.binary()))

    result = split(
        text, pc.starts_with(text, "\\x"), from_hex, lambda text: Converted(text.cast(pa.binary()))
    )
    if type.length is None:
        return result
    too_long = pc.greater(pc.binary_length(result.array), type.length)
    return result.refuse(too_long, Fault(f"is longer than {type.length} bytes"))
