"""The client reads a site whole, and keeps the credential to it."""

import gzip
import time
import traceback
from contextlib import closing

import pytest

from isletguard.core.errors import InputError
from isletguard.monitor import nightscout_api
from isletguard.monitor.nightscout_api import SECRET_VARIABLE, TOKEN_VARIABLE, NightscoutSite, SiteError
from tests.monitor.nightscout_server import SECRET, TOKEN, Site, entry, iso, profile

START_S = 1_700_000_100  # long before the four days that a query gives by default


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def client(site):
    with closing(NightscoutSite(site.url, {TOKEN_VARIABLE: TOKEN})) as client:
        yield client


@pytest.mark.parametrize("max_count", [None, 7])
def test_paging_finds_each_record_once(site, client, monkeypatch, max_count):
    monkeypatch.setattr(nightscout_api, "PAGE_COUNT", 10)
    site.max_count = max_count
    for index in range(95):
        time_s = START_S + 300 * (index // 3)
        site.add("entries", entry(time_s, 100 + index))
        site.add("treatments", {"created_at": iso(time_s)[:19] + ("Z", ".250Z", "+02:00")[index % 3]})
    for name in ("entries", "treatments"):
        found = getattr(client, name)(START_S - 1, START_S + 86400)
        assert sorted(found, key=lambda each: each["_id"]) == site.records[name]
    assert client.newest_reading_s(time.time()) == START_S + 300 * 31


def test_a_page_full_of_one_time_does_not_hide_earlier_records(site, client, monkeypatch):
    monkeypatch.setattr(nightscout_api, "PAGE_COUNT", 10)
    site.add("entries", entry(START_S, 90), *[entry(START_S + 300, 100)] * 25)
    assert {each["sgv"] for each in client.entries(START_S, START_S + 600)} == {90, 100}


def test_profiles_go_back_to_the_one_in_force(site, client):
    site.add("profile", *(profile(START_S + 3600 * hour, 1) for hour in range(30)))
    assert site.records["profile"][2] in client.profiles(START_S + 9000)


def test_the_api_secret_is_sent_as_its_hash_and_the_api_root_is_understood(site):
    with closing(NightscoutSite(f"{site.url}/api/v1/", {SECRET_VARIABLE: SECRET})) as client:
        assert client.entries(START_S, START_S) == []


@pytest.mark.parametrize(
    ("failure", "error", "cause"),
    [
        ((401, {}, TOKEN.encode()), InputError, "refuses access"),
        ((404, {}, b""), InputError, "no Nightscout API"),
        ((503, {}, TOKEN.encode()), SiteError, "answers 503"),
        ((200, {}, b"<html>" + TOKEN.encode()), SiteError, "not a JSON list"),
        ((200, {}, b'[{"a":' + b"[" * 50_000), SiteError, "not a JSON list"),
        ((200, {"Content-Length": 99}, b"[{}"), SiteError, "no whole answer"),
        ((200, {}, b" " * 2**21), SiteError, "limit of 1 MiB"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 2**21)), SiteError, "limit of 1 MiB"),
    ],
    ids=range(8),
)
def test_a_failure_is_named_without_the_token(site, client, monkeypatch, failure, error, cause):
    monkeypatch.setattr(nightscout_api, "MAX_ANSWER_BYTES", 2**20)
    site.failures.append(failure)
    with pytest.raises(error, match=cause) as raised:
        client.entries(START_S, START_S)
    assert TOKEN not in "".join(traceback.format_exception(raised.value)) + "".join(site.requests)


def test_retry_after_is_passed_on(site, client):
    site.failures.append((429, {"Retry-After": 120}, b""))
    with pytest.raises(SiteError) as raised:
        client.profiles(START_S)
    assert raised.value.retry_after_s == 120


def test_the_token_follows_no_redirect_and_no_proxy(site, monkeypatch):
    with Site() as other:
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, other.url)
        monkeypatch.setenv("no_proxy", "")
        site.failures.append((307, {"Location": f"{other.url}/api/v1/entries.json"}, b""))
        client = NightscoutSite(site.url, {TOKEN_VARIABLE: TOKEN})
        with closing(client), pytest.raises(InputError, match="redirects"):
            client.entries(START_S, START_S)
        assert other.requests == []


@pytest.mark.parametrize(
    ("url", "token", "cause"),
    [
        ("https://hidden@site.invalid", "", "no credential"),
        ("https://site.invalid/?token=hidden", "", "no credential"),
        ("hidden.invalid", "", "not an address"),
        ("https://site.invalid:hidden", "", "not an address"),
        ("http://site.invalid", "hidden", "plain http"),
        ("https://site.invalid", "hidden\nmore", "no token has"),
    ],
)
def test_an_unsafe_address_or_token_is_refused_before_any_request(url, token, cause):
    with pytest.raises(InputError, match=cause) as raised:
        NightscoutSite(url, {TOKEN_VARIABLE: token})
    assert "hidden" not in str(raised.value)
