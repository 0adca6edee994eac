"""What other providers of S3 do, played by a server on 127.0.0.1."""

import base64
import hashlib
import time
from pathlib import PurePosixPath

import pytest
from support import buckets, servers, stores

from morphstore import StoreError
from morphstore.store import bucket as s3
from morphstore.store.catalog import Catalog
from morphstore.store.files import Files

PATH = PurePosixPath("b/x")


def refusal(status, code):
    body = f"<Error><Code>{code}</Code></Error>".encode()
    return lambda request: servers.answer(request, body, status)


@pytest.fixture
def server(monkeypatch):
    with servers.serving() as server:
        for name, value in buckets.environment(server.url).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(time, "sleep", lambda seconds: None)
        yield server


@pytest.fixture
def files(server):
    return Files(s3.Bucket("s3://b"))


@pytest.mark.parametrize("asked", [False, True])
def test_an_upload_has_an_md5_and_no_other_checksum_unless_asked(server, files, monkeypatch, asked):
    if asked:
        monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
    sent = []
    server.pages["/b/x"] = lambda request: (sent.append(request), servers.answer(request, b""))
    files.write(PATH, b"data")
    (file := files.medium.begin(PATH)).write(b"data")
    files.medium.finish(PATH, file)
    files.medium.read(PATH)
    assert ["checksum" in str(each.headers).lower() for each in sent] == [asked, asked, False]
    md5 = base64.b64encode(hashlib.md5(b"data").digest()).decode()
    assert [(each.body, each.headers["Content-MD5"]) for each in sent[:2]] == [(b"data", md5)] * 2


def test_a_server_without_conditional_writes_is_named(server, files):
    answers = {"GET": refusal(404, "NoSuchKey"), "PUT": refusal(501, "NotImplemented")}
    server.otherwise = lambda request: answers.get(request.command, answers["GET"])(request)
    with pytest.raises(StoreError, match=r"no conditional writes .* the same --precision\.$"):
        Catalog(files).agree("question", {"answer": 1})


@pytest.mark.parametrize(
    ("status", "code", "attempts", "message"),
    [
        *((status, "Busy", 12, "when it is back") for status in (500, 502, 503, 504)),
        (429, "SlowDown", 12, "when it is back"),
        (400, "RequestTimeout", 12, "RequestTimeout"),
        (403, "AccessDenied", 1, "Check its permissions"),
        (409, "ConditionalRequestConflict", 1, "Cannot write"),
        (501, "NotImplemented", 1, "lacks a part of S3"),
        (507, "InsufficientStorage", 1, "is full"),
    ],
)
def test_the_errors_that_are_retried_are_the_manual_s(
    server, files, status, code, attempts, message
):
    server.pages["/b/x"] = refusal(status, code)
    with pytest.raises(StoreError, match=message):
        files.write(PATH, b"data")
    assert server.requests.count(("PUT", "/b/x")) == attempts


@pytest.mark.parametrize("disabled", ["", "false"])
def test_no_ec2_role_is_sought_for_another_provider_unless_asked(files, monkeypatch, disabled):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with servers.serving() as metadata:
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.url)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", disabled)
        with pytest.raises(StoreError, match="there are no credentials"):
            files.exists(PATH)
    assert bool(metadata.requests) == bool(disabled)


def test_pruning_a_bucket_that_keeps_versions_says_that_it_frees_nothing(bucket, run):
    import boto3

    client, url = boto3.Session().client("s3"), "s3://versioned/lab.zarr"
    client.create_bucket(Bucket="versioned")
    client.put_bucket_versioning(Bucket="versioned", VersioningConfiguration={"Status": "Enabled"})
    for store, verb in ((bucket, "Freed"), (url, "Removed")):
        stores.put(stores.new_store(store), *stores.generated(2))
        done = run("store", "prune", "--store", store, "--max-size", "0")
        assert (verb in done.out, "keeps old versions" in done.err) == (True, store == url)
