"""Asks a database which values of a column are equal, since each collation and type has rules of its own."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.session import Refusal, Session
from redrive.model.types import Collation

Query = Callable[[pa.Array], pa.Array]
"""Gives a key for each of some texts, none of which is NULL. It raises Refusal if any is unfit."""

_PRINTABLE = range(0x20, 0x7F)


@dataclass(frozen=True)
class _Alphabet:
    """What the database has given as the key of each printable ASCII character."""

    keys: pa.FixedSizeBinaryArray
    """By the character's code."""
    ignores_padding: bool

    def spell(self, texts: pa.Array) -> pa.Array:
        """Puts the keys of texts together from those of their characters."""
        texts = pc.ascii_rtrim(texts, " ") if self.ignores_padding else pa.concat_arrays([texts])
        _, offsets, data = texts.buffers()
        ends = pa.Array.from_buffers(pa.int32(), len(texts) + 1, [None, offsets])
        keys = self.keys.take(pa.Array.from_buffers(pa.uint8(), ends[-1].as_py(), [None, data]))
        ends = pc.multiply_checked(ends, pa.scalar(self.keys.type.byte_width, pa.int32()))
        return pa.Array.from_buffers(pa.string(), len(texts), [None, ends.buffers()[1], keys.buffers()[1]])


_alphabets: dict[tuple[str, str], _Alphabet | None] = {}
"""By database and collation, which never changes under its name."""


def asking(session: Session, name: str, query: Query, *, is_additive: bool = False) -> Collation:
    """Returns a collation that asks the database.

    `is_additive` says that the key of an ASCII text is that of each character in turn. The database is then
    asked only once about those, which spares an ordinary load the trip.
    """

    def ask(texts: pa.Array) -> pa.Array:
        return session.read(lambda: _answers(session, query, texts))

    def keys(texts: pa.Array) -> pa.Array:
        if is_additive and (session.address, name) not in _alphabets:
            _alphabets[session.address, name] = _alphabet(ask)
        if not (alphabet := _alphabets.get((session.address, name))):
            return _replaced(texts, texts.is_valid(), ask)
        is_plain = pc.ascii_is_printable(texts)
        spelled = _replaced(texts, is_plain.fill_null(False), alphabet.spell)
        return _replaced(spelled, pc.invert(is_plain).fill_null(False), ask)

    return Collation(name, keys)


def _replaced(texts: pa.Array, mask: pa.BooleanArray, change: Query) -> pa.Array:
    if not mask.true_count:
        return texts
    return (
        pc.replace_with_mask(texts, mask, change(texts.filter(mask))) if mask.false_count else change(texts)
    )


def _alphabet(ask: Query) -> _Alphabet | None:
    """Returns None unless each character has a key of the same length, and only a space is padding."""
    end, padded, *ended = ask(pa.array(["x", "x ", *(f"{chr(code)}x" for code in _PRINTABLE)])).to_pylist()
    keys = [key.removesuffix(end) for key in ended]
    if {len(key) for key in keys} != {len(end)} or keys.count(keys[0]) > 1:
        return None
    by_code = [key.encode() for key in [end] * _PRINTABLE.start + keys]
    return _Alphabet(pa.array(by_code, pa.binary(len(end))), ignores_padding=padded == end)


def _answers(session: Session, query: Query, texts: pa.Array) -> pa.Array:
    try:
        with session.savepoint("redrive_keys"):
            return query(texts)
    except Refusal:
        if len(texts) == 1:  # The column cannot hold it, so it equals no key that was written.
            return pc.binary_join_element_wise("unfit", texts, " ")
    half = len(texts) // 2
    return pa.concat_arrays([_answers(session, query, part) for part in (texts[:half], texts[half:])])
