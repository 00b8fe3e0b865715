import logging
import ssl
import time
from types import SimpleNamespace

import pytest
import trustme

from monitor.errors import MonitorError
from monitor.oauth import Grant, NoToken, SettingNames, Tokens
from monitor.redaction import redacted
from tests.services import free_port, wait_until
from tests.services.identity import SECRET, Identity

NAMES = SettingNames("THE URL", "THE CREDENTIALS", "THE SCOPE", "THE AUTHORITY")


@pytest.fixture
def identity():
    with Identity() as running:
        yield running


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, time=time.time, monotonic=lambda: clock.now)
    monkeypatch.setattr("monitor.oauth.time", clock)
    return clock


def tokens_from(url, secret=SECRET, **grant):
    return Tokens(Grant(url, "ann", secret, **grant), NAMES)


def lack_of(tokens, seconds=5):
    with pytest.raises(NoToken) as caught:
        tokens.get(seconds)
    return caught.value


def test_a_token_is_renewed_at_half_of_its_life(identity, clock):
    tokens = tokens_from(identity.url, scope="read write", audience="kafka")
    first = tokens.get(5)
    form = {"grant_type": "client_credentials", "scope": "read write", "audience": "kafka"}
    clock.now = 29
    assert (tokens.tend(5), tokens.get(5), identity.requests) == (1, first, [("ann", SECRET, form)])
    clock.now = 30
    assert tokens.tend(5) == 30
    assert [first, tokens.get(0)] == list(identity.expiries)


def test_an_outage_costs_nothing_until_the_token_expires(identity, clock, caplog):
    caplog.set_level(logging.INFO)
    tokens = tokens_from(identity.url)
    first, identity.failure = tokens.get(5), (503, SECRET)
    for clock.now in (30, 30.5, 59):
        tokens.tend(5)
        assert tokens.get(0) == first
    assert len(identity.requests) == 3
    clock.now = 60
    lack = lack_of(tokens)
    assert "HTTP 503" in str(lack) and not lack.is_refusal
    identity.failure, clock.now = None, 61
    assert tokens.get(5) != first
    assert [each.levelname for each in caplog.records] == ["WARNING", "INFO"]
    identity.assert_kept_out_of(caplog.text, str(lack))


def test_a_silent_endpoint_holds_nobody_up_and_is_asked_again(identity, clock):
    tokens = tokens_from(identity.url)
    identity.answering.clear()
    assert all("no answer" in str(lack_of(tokens, 0.05)) for _ in range(3))
    wait_until(lambda: len(identity.requests) == 1)
    clock.now = 10
    assert not lack_of(tokens, 0).is_refusal
    wait_until(lambda: len(identity.requests) == 2)
    identity.answering.set()
    assert identity.is_valid(tokens.get(5))


def test_a_rejected_token_is_replaced_early_but_not_at_once(identity, clock):
    tokens = tokens_from(identity.url)
    first = tokens.get(5)
    for clock.now, is_replaced in ((9, False), (10, True)):
        tokens.note_rejection()
        tokens.tend(5)
        assert (tokens.get(0) != first) == is_replaced


@pytest.mark.parametrize(
    ("extra", "seconds"), [({"expires_in": "3600"}, 1800), ({}, 30), ({"access_token": "opaque-1"}, 60)]
)
def test_lifetime_as_text_in_the_token_or_unknown(identity, extra, seconds):
    identity.failure = 200, {"access_token": tokens_from(identity.url).get(5)} | extra
    assert tokens_from(identity.url).tend(5) == pytest.approx(seconds, abs=5)


@pytest.mark.parametrize(
    ("failure", "words", "is_refusal"),
    [
        (None, "refused the login: check THE CREDENTIALS (HTTP 401, invalid_client)", True),
        ((400, {"error": "invalid_scope"}), "refused the scope: check THE SCOPE", True),
        ((400, {"error": SECRET}), "check THE CREDENTIALS (HTTP 400)", True),
        ((404, "no such realm"), "gave no token: check THE URL", True),
        ((200, "please sign in"), "gave no token", True),
        ((200, {"access_token": "two\nlines"}), "gave no token", True),
        ((429, ""), "cannot reach", False),
    ],
)
def test_a_failure_names_the_setting_and_is_not_repeated_at_once(identity, clock, failure, words, is_refusal):
    identity.secret, identity.failure = "another", failure
    tokens = tokens_from(identity.url)
    for lack in (lack_of(tokens), lack_of(tokens)):
        assert words in str(lack) and lack.is_refusal == is_refusal
        identity.assert_kept_out_of(str(lack))
    assert len(identity.requests) == 1


def test_a_closed_port_is_an_outage():
    assert not lack_of(tokens_from(f"http://127.0.0.1:{free_port()}/token")).is_refusal


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_not_followed(identity, status):
    with Identity() as target:
        identity.failure = status, target.url
        assert "redirects" in str(lack_of(tokens_from(identity.url)))
        assert target.requests == []


def test_a_private_authority(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Identity(tls=tls) as identity:
        lack = lack_of(tokens_from(identity.url))
        assert "check THE AUTHORITY" in str(lack) and lack.is_refusal and identity.requests == []
        assert identity.is_valid(tokens_from(identity.url, ca_file=str(tmp_path / "ca.pem")).get(5))
        assert identity.is_valid(tokens_from(identity.url, ca_pem=authority.cert_pem.bytes().decode()).get(5))


@pytest.mark.parametrize("url", ["127.0.0.1/token", "file:///token", "http://ann:hunter2@127.0.0.1", "http://[::1"])
def test_a_bad_address_fails_at_once(url):
    with pytest.raises(MonitorError, match="THE URL must be") as caught:
        tokens_from(url)
    assert "hunter2" not in str(caught.value)


def test_an_echo_is_hidden_even_if_cut_short(identity):
    token = tokens_from(identity.url).get(5)
    assert redacted(f"bad login {SECRET}, bad token <{token[:100]}") == "bad login ***, bad token <***"
