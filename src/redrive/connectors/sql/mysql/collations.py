"""Has MySQL give the same text for the values of a column that it takes for equal: their sort weights."""

import json
import re
from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql import collations
from redrive.connectors.sql.mysql import literals, types
from redrive.connectors.sql.mysql.session import MysqlSession
from redrive.model.types import Collation

_ADDITIVE = re.compile(r"(utf8\w*?_(general|unicode|unicode_520|0900_ai|uca1400_ai)|latin1_swedish)_ci")
"""The usual collations. They have one level, and no language's rule that weighs two letters as one."""
_TEXT_BYTES = 2**17
"""In one statement. Their weights take several times as much, and must fit into one packet."""


def of_column(session: MysqlSession, native: str, name: str | None) -> Collation | None:
    """Returns None where equal values have the same canonical text. `name` is the column's collation."""
    if native == "inet6":
        address = "coalesce(hex(inet6_aton(v)), concat('unfit ', hex(v)))"
        return collations.asking(session, native, partial(_query, session, lambda: address))
    if not name or name.endswith("_bin"):
        return None
    collation = collations.asking(
        session,
        name,
        partial(_query, session, partial(_weights, session, name)),
        is_additive=bool(_ADDITIVE.fullmatch(name)),
    )
    if types.base_name(native) == "char":  # It drops trailing spaces, even where the collation counts them.
        return Collation(name, lambda texts: collation.keys(pc.ascii_rtrim(texts, " ")))
    return collation


def _query(session: MysqlSession, expression: Callable[[], str], texts: pa.Array) -> pa.Array:
    session.run(f"set session group_concat_max_len = {2**30}")
    key, columns = expression(), "n for ordinality, v longtext character set utf8mb4 path '$'"
    answers: list[str] = []
    for some in literals.runs(texts, _TEXT_BYTES):
        given = session.literal(json.dumps(some.to_pylist(), ensure_ascii=False))
        # One long text crosses into Python far faster than its rows would.
        answers += session.rows(
            f"select group_concat({key} order by n) from json_table({given}, '$[*]' columns ({columns})) j"
        )[0]
    return pc.split_pattern(pa.array(answers, pa.string()), ",").flatten()


def _weights(session: MysqlSession, name: str) -> str:
    """Returns SQL for the weights of the text `v`, without those that a comparison takes for padding."""
    charset = name.partition("_")[0]
    stored, space = (f"convert({text} using {charset}) collate {name}" for text in ("v", "' '"))
    first = " level 1" if session.mariadb else ""
    (facts,) = session.rows(f"select {space} = '', weight_string({space}) <> weight_string({space}{first})")
    pads, has_levels = map(int, facts)
    # Only MariaDB pads the levels of accents and of case, which it does even where spaces count.
    levels = {" level 1": pads, " level 2": True, " level 3": True} if has_levels else {"": pads}
    parts = (
        f"hex(trim(trailing weight_string({space}{level}) from weight_string({stored}{level})))"
        if is_padded
        else f"hex(weight_string({stored}{level}))"
        for level, is_padded in levels.items()
    )
    key = f"concat_ws(' ', {', '.join(parts)})"
    if charset == "utf8mb4":
        return key
    # A character that the column lacks would turn into a question mark.
    return f"if(hex(convert({stored} using utf8mb4)) = hex(v), {key}, concat('unfit ', hex(v)))"
