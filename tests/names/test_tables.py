from pathlib import Path

import polars as pl
from protocol_logs import TXT, asked, browsing, encoded, lookups, moving_beacon
from publicsuffixlist import PSLFILE, PublicSuffixList
from traffic import records

from flowtactic import logs
from flowtactic.domains import with_domains
from flowtactic.readers import chunks, load
from flowtactic.signals import totals


def test_domains_agree_with_the_library_on_every_rule():
    lines = Path(PSLFILE).read_text(encoding="utf-8").splitlines()
    tails = [line.lstrip("*.!") for line in lines if line and not line.startswith("//")]
    tails = [tail.encode("idna").decode() for tail in [*tails, "corp.internal"]]
    names = [f"{labels}.{tail}" for tail in tails for labels in ("a.b", "a.b.c")]
    oracle = PublicSuffixList()
    found = with_domains(pl.DataFrame({"name": names}))
    assert dict(found["name", "domain"].rows()) == {
        name: oracle.privatesuffix(name) for name in names
    }
    assert set(found.filter(~pl.col("public"))["domain"]) == {"corp.internal"}


def test_neither_the_order_of_rows_nor_the_size_of_batches_matters(day, monkeypatch):
    beacon = moving_beacon(40)
    flows, tunnel = asked([f"{text}.t.com" for text in encoded(2000, 90)], "TXT 2 ok", qtype=TXT)
    dns = pl.concat([lookups(browsing()), lookups(beacon, "moves.net"), tunnel])
    whole = day(beacon, flows, background=dns)
    assert {each.behaviour for each in whole.alerts} == {"beacon", "dns_tunnel"}
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 200_000)
    monkeypatch.setattr(load, "_BATCH_ROWS", 1)
    monkeypatch.setattr(logs, "_MERGE_ROWS", 1)
    monkeypatch.setattr(totals, "SHARD_ROWS", 1000)
    monkeypatch.setattr("flowtactic.engines.local.MEMORY_ROWS", 2000)
    monkeypatch.setattr("flowtactic.engines.local.BLOCK_ROWS", 3000)
    parts = day(beacon, flows, background=dns.sample(fraction=1, shuffle=True, seed=1))
    assert len(parts.traffic.totals.shards) > 1
    assert records(parts) == records(whole)
