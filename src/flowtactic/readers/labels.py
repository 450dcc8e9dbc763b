"""Label columns, however a publisher writes them, to `label`, `label_tactic` and `label_attack`."""

import re

import polars as pl

from flowtactic import attack
from flowtactic.readers import attack_names
from flowtactic.readers.columns import LABEL_COLUMNS
from flowtactic.schema import ALL_LABELS

_BENIGN = ("benign", "normal", "false", "none", "no", "0", "0.0")
_MALICIOUS = ("malicious", "attack", "anomaly", "true", "yes", "duplicate", "1", "1.0")
_UNLABELLED = ("", "-", "(empty)", "background", "unknown", "nan")
_VERDICTS = dict.fromkeys(_BENIGN, "benign") | dict.fromkeys(_MALICIOUS, "malicious")


def _interpret(
    label: str, binary: str, tactics: str, name: str
) -> tuple[str | None, str | None, str | None]:
    if attack_names.tactic_of(attack_names.clean(label)):
        # Such as DDoS. A word that is not known to name an attack leaves the flow unlabelled.
        label, name = "", label
    name = attack_names.clean(name)
    # In the corrected CIC sets, these flows belong to an attack and show none of it.
    word = "benign" if name.lower().endswith("- attempted") else name.lower()
    is_name = word not in _VERDICTS and word not in _UNLABELLED
    named = {attack.find_tactic(part) for part in re.split("[;,]", tactics)}
    verdicts = [_VERDICTS.get(text.strip().lower()) for text in (label, binary, tactics)]
    if not label.strip():
        verdicts.append("malicious" if is_name else _VERDICTS.get(word))
    verdict = "malicious" if any(named) else next(filter(None, verdicts), None)
    if verdict != "malicious":
        return verdict, None, None
    if is_name and not any(named):
        named = {attack_names.tactic_of(name)}
    ids = ";".join(sorted(tactic.id for tactic in named if tactic))
    return verdict, ids or None, name if is_name else None


def parse_labels(raw: pl.DataFrame) -> list[pl.Series]:
    """Words such as Background and Unknown leave a flow unlabelled, not benign."""
    given = [name for name in LABEL_COLUMNS if name in raw.columns]
    texts = raw.select(pl.col(given).cast(pl.String).fill_null(""))
    distinct = texts.unique()
    cells = ([row.get(name, "") for name in LABEL_COLUMNS] for row in distinct.to_dicts())
    meanings = pl.DataFrame([_interpret(*each) for each in cells], ALL_LABELS, orient="row")
    place = texts.join(distinct.with_row_index(), on=given, how="left", maintain_order="left")
    return meanings[place["index"]].get_columns()
