import pytest
from protocol_logs import as_tsv, browsing, lookups, write_conn

import flowtactic


@pytest.fixture
def day(tmp_path):
    """Detect on an office day whose sites were all looked up, with more flows and names."""

    def run(*flows, dns=(), ssl=(), background=None, **options):
        write_conn(tmp_path / "conn.log", browsing(), *flows)
        usual = lookups(browsing()) if background is None else background
        (tmp_path / "dns.log").write_bytes(as_tsv(usual, *dns))
        if ssl:
            (tmp_path / "ssl.log").write_bytes(as_tsv(*ssl))
        return flowtactic.detect(tmp_path, **options)

    return run
