"""A store in an S3 bucket. boto3 finds the credentials and the endpoint, and no error has them."""

import base64
import errno
import hashlib
import io
import os
import re
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import PurePath, PurePosixPath
from typing import IO, Any
from urllib.parse import urlsplit

from morphstore import extras
from morphstore.store.files import ZARR_METADATA
from morphstore.store.medium import Span, Stat

# A request waits as long as a megabyte takes to arrive, so it is worth reading across such a gap,
# unless that would multiply the bytes that a provider bills.
_GAP_BYTES = 1 << 20
_GAP_SPANS = 2
_REQUEST_BYTES = 8 << 20
_REQUESTS_AT_ONCE = 16  # by each reader
_CONNECTIONS = 128  # that are kept open
_TRIES = 3  # of a reply that breaks off, which boto3 does not ask for again
_ATTEMPTS = 12  # of a request. boto3's waits between them are random, and grow to 20 seconds
# boto3's own checksums come in headers and trailers that many providers reject.
_CHECKSUMS = ("request_checksum_calculation", "response_checksum_validation")
_AMAZON = re.compile(r".*\.(amazonaws\.(com|com\.cn|eu)|api\.aws)")

_CREDENTIALS = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
_NO_CONDITIONS = (
    "its server has no conditional writes (If-None-Match), by which shards agree on a precision. "
    "Give every shard the same --precision"
)
_STATUSES = {429: errno.EHOSTUNREACH, 501: errno.ENOSYS, 507: errno.ENOSPC}
_REFUSALS = {
    "404": (errno.ENOENT, "there is no such object"),
    "NoSuchKey": (errno.ENOENT, "there is no such object"),
    "NoSuchBucket": (errno.ENXIO, "there is no such bucket: create it, or set AWS_ENDPOINT_URL"),
    "PreconditionFailed": (errno.EEXIST, "the object exists"),
    "ConditionalRequestConflict": (errno.EEXIST, "the object exists"),
    "InvalidAccessKeyId": (errno.EACCES, f"the access key is unknown: {_CREDENTIALS}"),
    "SignatureDoesNotMatch": (errno.EACCES, f"the secret key is wrong: {_CREDENTIALS}"),
    "NotImplemented": (errno.ENOSYS, "its server lacks a part of S3 that the request needs"),
    "BadDigest": (errno.EHOSTUNREACH, "the data was damaged on its way"),
    "QuotaExceeded": (errno.EDQUOT, "the quota is used up"),
    "XMinioStorageFull": (errno.ENOSPC, "the server is full"),
}


def bucket_url(text: str) -> str:
    """Its usual spelling. The text may hold a secret, so no error repeats it."""
    scheme, _, rest = text.strip().partition("://")
    bucket, *parts = [part for part in rest.split("/") if part] or [""]
    if scheme.lower() != "s3":
        raise ValueError(
            "a URL must begin with s3://. For a server other than Amazon's, set AWS_ENDPOINT_URL"
        )
    if re.search("[@?]", rest) or ":" in bucket:
        raise ValueError(f"a URL may hold no keys, port or settings. Instead, {_CREDENTIALS}")
    if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII) or {".", ".."} & {bucket, *parts}:
        raise ValueError("this URL names no bucket and folder. Write s3://BUCKET/FOLDER")
    return "s3://" + "/".join([bucket, *parts])


@dataclass(frozen=True)
class Bucket:
    """Paths begin with the bucket's name."""

    url: str

    @property
    def root(self) -> PurePath:
        return PurePosixPath(self.url.removeprefix("s3://"))

    @property
    def disk(self) -> str:
        return f"The bucket of {self.url}, or the temporary folder {tempfile.gettempdir()},"

    def show(self, path: PurePath) -> str:
        return f"s3://{path}"

    def free(self) -> None:
        return None

    def keeps_removed(self) -> bool:
        """A key that may not ask about versioning can still see an object's version."""
        with suppress(OSError), self._talking() as client:
            return "Status" in client.get_bucket_versioning(Bucket=self.root.parts[0])
        with suppress(OSError), self._talking() as client:
            about = client.head_object(**_address(self.root / ZARR_METADATA))
            return "VersionId" in about
        return False

    def names(self, folder: PurePath) -> list[str]:
        keys = []
        for page in self._pages(folder, Delimiter="/"):
            keys += [each["Key"] for each in page.get("Contents", []) if each["Key"][-1] != "/"]
            keys += [each["Prefix"] for each in page.get("CommonPrefixes", [])]
        return [PurePosixPath(key).name for key in keys]

    def walk(self, folder: PurePath) -> Iterator[Stat]:
        for each in (each for page in self._pages(folder) for each in page.get("Contents", [])):
            if each["Key"][-1] != "/":  # some tools mark a folder with an empty object
                path = PurePosixPath(folder.parts[0], each["Key"])
                yield Stat(path, each["Size"], each["LastModified"].timestamp())

    def size(self, path: PurePath) -> int:
        with self._talking() as client:
            return int(client.head_object(**_address(path))["ContentLength"])

    def read(self, path: PurePath) -> bytes:
        return self._get(path)

    def read_spans(self, path: PurePath, spans: Sequence[Span], cache: bool) -> Iterator[bytes]:
        def fetch(run: list[Span]) -> list[bytes]:
            start = run[0][0]
            data = self._get(path, Range=f"bytes={start}-{sum(run[-1]) - 1}")
            return [data[offset - start : offset - start + size] for offset, size in run]

        asked: deque[Future[list[bytes]]] = deque()
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE, "morphstore-bucket") as pool:
            for run in _runs(spans):
                asked.append(pool.submit(fetch, run))
                if len(asked) == _REQUESTS_AT_ONCE:
                    yield from asked.popleft().result()
            for answer in asked:
                yield from answer.result()

    def write(self, path: PurePath, data: bytes, replace: bool = True) -> None:
        condition = {} if replace else {"IfNoneMatch": "*"}
        try:
            self._put(path, io.BytesIO(data), **condition)
        except OSError as error:
            if not replace and error.errno == errno.ENOSYS:
                raise OSError(errno.ENOSYS, _NO_CONDITIONS) from None
            if replace or error.errno != errno.EEXIST:
                raise

    def begin(self, path: PurePath) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def finish(self, path: PurePath, file: IO[bytes]) -> None:
        """In one request: the parts of a killed upload would stay, unseen and billed."""
        with file:
            self._put(path, file)

    def remove(self, path: PurePath) -> None:
        for each in self._objects(path):
            with suppress(FileNotFoundError), self._talking() as client:
                client.delete_object(**_address(each))

    def move(self, path: PurePath, place: PurePath) -> None:
        for each in self._objects(path):
            with suppress(FileNotFoundError), self._talking() as client:
                self.size(each)  # servers differ in how they refuse to copy what is not there
                target = _address(place / each.relative_to(path))
                client.copy_object(**target, CopySource=_address(each))
                client.delete_object(**_address(each))

    def _put(self, path: PurePath, file: Any, **options: str) -> None:
        """With the one checksum that every provider takes."""
        file.seek(0)
        md5 = hashlib.file_digest(file, partial(hashlib.md5, usedforsecurity=False)).digest()
        file.seek(0)
        with self._talking() as client:
            checksum = base64.b64encode(md5).decode()
            client.put_object(**_address(path), Body=file, ContentMD5=checksum, **options)

    def _objects(self, path: PurePath) -> list[PurePath]:
        return [each.path for each in self.walk(path)] or [path]

    def _pages(self, folder: PurePath, **options: str) -> Iterator[dict[str, Any]]:
        bucket, prefix = folder.parts[0], "".join(f"{part}/" for part in folder.parts[1:])
        with self._talking() as client:
            listing = client.get_paginator("list_objects_v2")
            yield from listing.paginate(Bucket=bucket, Prefix=prefix, **options)

    def _get(self, path: PurePath, tries: int = _TRIES, **options: str) -> bytes:
        with self._talking() as client:
            from botocore.exceptions import BotoCoreError

            body = client.get_object(**_address(path), **options)["Body"]
            try:
                return bytes(body.read())
            except BotoCoreError:
                if tries == 1:
                    raise
        return self._get(path, tries - 1, **options)

    @cached_property
    def _client(self) -> Any:
        """A wrong address fails at once. A server that has answered gets time to recover."""
        import botocore.session
        from botocore import UNSIGNED
        from botocore.config import Config
        from botocore.exceptions import ClientError

        core = botocore.session.get_session()
        core.register_component("data_loader", _descriptions())
        chosen = core.get_config_variable("max_attempts")
        profile = core.get_scoped_config()
        unset = [n for n in _CHECKSUMS if n not in profile and f"AWS_{n.upper()}" not in os.environ]
        options: dict[str, Any] = {"connect_timeout": 10, "max_pool_connections": _CONNECTIONS}
        options |= dict.fromkeys(unset, "when_required")
        # With no keys, boto3 asks the network for an EC2 role, which another provider cannot use.
        unsigned = core.create_client("s3", config=Config(signature_version=UNSIGNED))
        asked = os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "false"
        if not asked and not _AMAZON.fullmatch(urlsplit(unsigned.meta.endpoint_url).hostname or ""):
            core.get_component("credential_provider").remove("iam-role")

        def client(attempts: int) -> Any:
            retries = {"mode": "standard", "total_max_attempts": chosen or attempts}
            return core.create_client("s3", config=Config(retries=retries, **options))

        with suppress(ClientError):
            client(3).head_bucket(Bucket=self.root.parts[0])
        return client(_ATTEMPTS)

    @contextmanager
    def _talking(self) -> Iterator[Any]:
        """The client, with its errors replaced: they may quote a key or an endpoint's password."""
        extras.require("boto3", "s3", "a bucket", "--store")
        from botocore import exceptions

        try:
            yield self._client
        except exceptions.ClientError as error:
            code = error.response.get("Error", {}).get("Code")
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            number = _STATUSES.get(status, errno.EHOSTUNREACH if status >= 500 else errno.EIO)
            raise OSError(*_REFUSALS.get(code, (number, f"the server says {code}"))) from None
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
            raise OSError(errno.EACCES, f"there are no credentials: {_CREDENTIALS}") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            cause = f"the server does not answer: {type(error).__name__}; see AWS_ENDPOINT_URL"
            raise OSError(errno.EHOSTUNREACH, cause) from None
        except (exceptions.BotoCoreError, ValueError) as error:
            cause = f"{type(error).__name__}: see the AWS_ variables and the files in ~/.aws"
            raise OSError(errno.EINVAL, cause) from None


@cache
def _descriptions() -> Any:
    """Of Amazon's services. Every store would read them again, which is half of connecting."""
    import botocore.session

    return botocore.session.get_session().get_component("data_loader")


def _address(path: PurePath) -> dict[str, str]:
    return {"Bucket": path.parts[0], "Key": "/".join(path.parts[1:])}


def _runs(spans: Sequence[Span]) -> list[list[Span]]:
    """The spans that each request reads."""
    runs: list[list[Span]] = []
    for span in spans:
        near = runs and 0 <= span[0] - sum(runs[-1][-1]) <= min(_GAP_BYTES, _GAP_SPANS * span[1])
        if near and sum(span) - runs[-1][0][0] <= _REQUEST_BYTES:
            runs[-1].append(span)
        else:
            runs.append([span])
    return runs
