import polars as pl
import pytest
from protocol_logs import HEX, NULL, NXDOMAIN, PTR, TXT, asked, encoded
from traffic import NOON, STRANGER, WORKSTATION, rng

import flowtactic
from flowtactic import attack
from flowtactic.simulation.connections import connections
from flowtactic.simulation.network import RESOLVER


def under(domain, count, length, *more):
    return [f"{text}.{domain}" for text in encoded(count, length, *more)]


def tunnels(found):
    return {each.title.split()[-1]: each for each in found if each.behaviour == "dns_tunnel"}


def run(day, *parts):
    return tunnels(day(*(flows for flows, _ in parts), dns=[rows for _, rows in parts]))


def test_tunnels_of_each_kind_are_alerts(day):
    shell = under("t.shell.co.uk", 1500, 18, HEX)
    direct = [f"dnscat.{text}" for text in encoded(1500, 34, HEX)]
    script = [f"{number}.script.net" for number in range(1200)]
    found = run(
        day,
        asked(shell, "TXT 18 00ff00ff00ff00ff00", "10.1.0.9", qtype=TXT),
        asked(under("leak.org", 2000, 60), None, "10.1.0.10", rcode=NXDOMAIN),
        asked(
            under("ip.net", 400, 200, [*"bcd0123", r"\xe4", r"\xc7"]), None, "10.1.0.11", qtype=NULL
        ),
        asked(direct, "TXT 4 00ff", "10.1.0.12", qtype=TXT, resolver=STRANGER),
        asked(script, "TXT 200 " + "x" * 200, "10.1.0.13", qtype=TXT),
    )
    assert {place: each.sources for place, each in found.items() if each.is_alert} == {
        "shell.co.uk": ("10.1.0.9",),
        "leak.org": ("10.1.0.10",),
        "ip.net": ("10.1.0.11",),
        STRANGER: ("10.1.0.12",),
        "script.net": ("10.1.0.13",),
    }
    assert found["shell.co.uk"].techniques == (attack.DNS,)
    assert found["shell.co.uk"].domains == ("shell.co.uk",)
    assert found["shell.co.uk"].flow_count >= 1500
    assert attack.EXFILTRATION in found["leak.org"].tactics
    assert found[STRANGER].domains == ()


def test_a_blatant_tunnel_to_a_server_at_home_is_an_alert(day):
    direct = [f"dnscat.{text}" for text in encoded(150, 200, HEX)]
    found = run(
        day,
        asked(direct, "TXT 4 00ff", "10.1.0.12", qtype=TXT, resolver="10.1.0.40"),
        asked(under("made.upp", 200, 8), None, "10.1.0.11", qtype=NULL, resolver="10.1.0.41"),
    )
    assert {place for place, each in found.items() if each.is_alert} == {"10.1.0.40", "10.1.0.41"}


def test_ordinary_uses_of_odd_names_are_quiet(day):
    addresses = [f"{number % 250}.{number // 250}.51.198" for number in range(1500)]
    verdicts = ["127.0.0.2" if number % 9 == 0 else None for number in range(1500)]
    visit = connections(rng(), NOON, WORKSTATION, STRANGER, 443, sent=900, received=9000)
    frames, hashes = under("frame.ads.com", 1500, 32, HEX), under("files.av.com", 1500, 64, HEX)
    assert not run(
        day,
        (visit, asked(frames, f"edge.cdn.net,{STRANGER}")[1]),
        asked([f"{each}.in-addr.arpa" for each in addresses], "host.example.com", qtype=PTR),
        asked([f"{'.'.join(each)}.ip6.arpa" for each in encoded(1500, 32, HEX)], qtype=PTR),
        asked([f"{each}.k3y5k3y5k3y5k3y5.list.org" for each in addresses], "TXT 2 no", qtype=TXT),
        asked(hashes, verdicts, rcode=NXDOMAIN),
        asked(under("md5.clean.com", 1500, 32, HEX), rcode=NXDOMAIN),
        asked(under("s.sophosxl.net", 1500, 120), "TXT 4 w l h", qtype=TXT),
        asked(under("_domainkey.mail.com", 1500, 32), "TXT 200 " + "k" * 200, qtype=TXT),
        asked(under("_googlecast._tcp.local", 1500, 60), "x", qtype=TXT, port=5353),
        asked(under("scope.com", 1500, 60), "x", qtype=TXT, port=137),
        asked(under("cluster.internal", 1500, 60), "x", qtype=TXT),
        asked(under("same.com", 5, 120) * 300, "TXT 2 ok", qtype=TXT),
        asked(under("ours.com", 1500, 120), "x", "198.19.0.9", qtype=TXT),
    )


@pytest.mark.parametrize(("hosts", "alerts"), [(5, 5), (9, 0)])
def test_what_most_hosts_ask_of_one_domain_is_only_a_lead(day, hosts, alerts):
    names = under("product.com", 1200, 120)
    parts = [asked(names, "TXT 2 ok", f"10.1.0.{10 + n}", qtype=TXT) for n in range(hosts)]
    found = day(*(flows for flows, _ in parts), dns=[rows for _, rows in parts])
    assert sum(each.source_count for each in found if each.behaviour == "dns_tunnel") == hosts
    assert len(found.alerts) == alerts


def test_the_client_is_blamed_and_not_its_resolver_even_without_flows(day, cli, tmp_path):
    names = under("hidden.com", 1200, 120)
    _, inside = asked(names, "TXT 2 ok", "10.1.9.9", qtype=TXT)
    _, outside = asked(names, "TXT 2 ok", RESOLVER, qtype=TXT, resolver=STRANGER)
    (found,) = tunnels(day(dns=[inside, outside])).values()
    assert (found.sources, found.flow_count, found.is_alert) == (("10.1.9.9",), 0, True)
    assert found.start.timestamp() == pytest.approx(NOON, abs=2)
    assert cli("detect", tmp_path, "--report", report := tmp_path / "report.html")[0] == 0
    assert "hidden.com" in report.read_text(encoding="utf-8")


def test_a_tunnel_needs_no_conn_log_of_its_day(day, tmp_path):
    _, rows = asked(under("old.com", 1200, 120), "TXT 2 ok", qtype=TXT)
    beside = tunnels(day(dns=[rows.with_columns(pl.col("ts") - 20 * 3600)]))
    (tmp_path / "conn.log").unlink()
    alone = flowtactic.detect(tmp_path)
    assert [(each.id, each.flow_count) for each in alone.alerts] == [(beside["old.com"].id, 0)]
    flowtactic.write_report(alone, report := tmp_path / "report.html")
    assert "1 alert needs attention" in report.read_text(encoding="utf-8")


def test_a_domain_suppresses_its_tunnel(day, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "flowtactic.toml"
    config.write_text('[[suppress]]\ndomain = "ours.com"\nreason = "our scanner"\n')
    flows, rows = asked(under("ours.com", 1200, 120), "TXT 2 ok", qtype=TXT)
    found = day(flows, dns=[rows], config=config)
    assert [each.incident.behaviour for each in found.suppressed] == ["dns_tunnel"]


def test_a_larger_tunnel_through_the_same_resolver_does_not_hide_a_smaller(day):
    sizes = {"large.org": 2000, "small.net": 300}
    parts = [asked(under(name, n, 120), "TXT 2 ok", qtype=TXT) for name, n in sizes.items()]
    (alert,) = day(parts[0][0], dns=[rows for _, rows in parts]).alerts
    assert [each.domain for each in alert.findings] == list(sizes)
