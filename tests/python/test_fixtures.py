"""The servers that the other tests rely on."""

import pytest

from programs import run_levee


def test_the_server_answers_on_both_addresses_and_counts_it(server, generate):
    before = server.metric("levee_events_total", '"reduce"')
    for address in (server.address, server.unix_address):
        run_levee("submit", "reduce", generate("reduce", "--events", 3), "--server", address)
    assert server.metric("levee_events_total", '"reduce"') == before + 6


def test_a_server_that_cannot_start_says_why(start_server):
    with pytest.raises(RuntimeError, match="no_such_field"):
        start_server(config="no_such_field: 1")
