"""A message's advice for the command line, in the words of the console's own controls."""

import re

# Each is tied to the end of its message, so that a record's text in the middle stays as it is.
_INSTEAD = {
    r" Choose with: redrive resolve --keep source, or --keep target": "",
    r" See the runs with: redrive runs": "",
    r"Switch it on with: redrive on \S+": "Switch it on first.",
    r"Take them back with: redrive cancel [^.]+": "Take them back in the snapshot.",
    r"Start from: redrive records \d+ --csv": "Start from an export of this run's records.",
    r"To give it one yourself: redrive run \S+ --event FILE": "Give it one in Monitor.",
    r"use --again\.": 'tick "Also load what was loaded before" in Monitor.',
    r"use: redrive replay (\d+)\.( To load the rows twice, [^.]+\.)": r"replay run \1.\2",
    r"with --status skipped\.": "those with the status Skipped.",
    r"with --new-target\.": "into the new target, which the dialog offers.",
    r"with --from-start\.": "from the start.",
    r"with --in-doubt\.( If this request [^.]+\.)?": r"anyway, which the dialog offers.\1",
}
_AT_THE_END = [(re.compile(rf"{advice}\Z"), words) for advice, words in _INSTEAD.items()]


def reworded(message: str) -> str:
    if "--" in message or "redrive " in message:
        for advice, words in _AT_THE_END:
            message = advice.sub(words, message)
    return message
