"""A bucket, through boto3: one client for each process, short time-outs, and errors of our own."""

import errno
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any, BinaryIO, NamedTuple, TypeVar
from urllib.parse import urlsplit

import boto3
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config

from earmark_core.errors import DiskFullError, OutageError, ServiceError, UsageError
from earmark_core.store.base import REWRITE_SECONDS

T = TypeVar("T")

CONNECTIONS = 16
_THROTTLED_WAITS = 3
_CONNECT, _FIRST_ANSWER, _ANSWER = 3, 4, 30  # seconds
_PART = 32 << 20  # bytes. boto3 makes parts larger if there would be over 10,000.
_WRONG_KEYS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}
_FULL = {"XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded"}
_SETTINGS = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_PROFILE", "AWS_ACCESS_KEY_ID")

_connections: dict[object, "_Connection"] = {}
_connecting = Lock()


class Listed(NamedTuple):
    key: str
    size: int
    etag: str


@dataclass(frozen=True)
class Bucket:
    """Calls raise FileNotFoundError or another OSError about one object, else a ServiceError."""

    name: str
    profile: str | None = None  # of the AWS config file. It wins over the environment.

    @property
    def endpoint(self) -> str:
        return str(self._connection().client.meta.endpoint_url)

    def create(self) -> None:
        """If there is none."""
        try:
            with suppress(PermissionError):  # The keys may be good for a prefix only.
                self.call("head_bucket")
        except FileNotFoundError:
            region = self._connection().client.meta.region_name
            is_needed = self.endpoint.endswith(".amazonaws.com") and region != "us-east-1"
            place = {"CreateBucketConfiguration": {"LocationConstraint": region}}
            with suppress(FileExistsError):
                self.call("create_bucket", **place if is_needed else {})

    def stat(self, key: str) -> Listed:
        found = self.call("head_object", Key=key)
        return Listed(key, found["ContentLength"], found["ETag"].strip('"'))

    def get(self, key: str, start: int = 0, size: int = 0, etag: str = "") -> bytes:
        """All of it, unless a size is given."""
        wanted = {"Range": f"bytes={start}-{start + size - 1}"} if size else {}
        wanted |= {"IfMatch": f'"{etag}"'} if etag else {}

        def fetch(client: Any) -> bytes:
            return bytes(client.get_object(Bucket=self.name, Key=key, **wanted)["Body"].read())

        return self._run(fetch)

    def put(self, key: str, file: BinaryIO, size: int) -> None:
        def send(client: Any) -> None:
            file.seek(0)
            if size <= 2 * _PART:
                client.put_object(Bucket=self.name, Key=key, Body=file.read())
            else:
                config = TransferConfig(multipart_chunksize=_PART, use_threads=False)
                client.upload_fileobj(file, self.name, key, Config=config)

        self._run(send)

    def objects(self, prefix: str, *, recursive: bool) -> Iterator[Listed]:
        """In order, a page at a time."""
        asked = {"Prefix": prefix} | ({} if recursive else {"Delimiter": "/"})
        while True:
            page = self.call("list_objects_v2", **asked)
            for found in page.get("Contents", ()):
                if not found["Key"].endswith("/"):  # which stands for a folder
                    yield Listed(found["Key"], found["Size"], found["ETag"].strip('"'))
            if not page.get("IsTruncated"):
                return
            asked["ContinuationToken"] = page["NextContinuationToken"]

    def call(self, operation: str, **parameters: Any) -> Any:
        return self._run(lambda client: getattr(client, operation)(Bucket=self.name, **parameters))

    def _run(self, work: Callable[[Any], T], *, waits_left: int = _THROTTLED_WAITS) -> T:
        connection = self._connection()
        try:
            connection.greet(self.name)
            return work(connection.client)
        except exceptions.ClientError as error:
            is_refused = _status(error) == 403 or _code(error) in _WRONG_KEYS
            if is_refused and self._connection(stale=connection) is not connection:
                return self._run(work)
            if _status(error) == 429 and waits_left:  # boto3's own pauses may add up to too little.
                time.sleep(REWRITE_SECONDS)
                return self._run(work, waits_left=waits_left - 1)
            raise _translated(error, connection.name, self.name) from None
        except exceptions.BotoCoreError as error:
            raise _unreachable(error, connection.name) from None

    def _connection(self, *, stale: "_Connection | None" = None) -> "_Connection":
        """A `stale` one is replaced if the keys have changed, as when they are rotated."""
        # A client that is shared across a fork mixes up its answers.
        whose = os.getpid(), self.profile, *map(os.environ.get, _SETTINGS)
        if whose not in _connections or stale:
            with _connecting:
                held = _connections.get(whose)
                if held is None or (held is stale and held.has_other_keys_now()):
                    _connections[whose] = _Connection(self.profile)
        return _connections[whose]


def parse_address(address: str, profile: str | None = None) -> tuple[Bucket, str]:
    """The bucket and the key of s3://bucket/key."""
    name, _, key = address.removeprefix("s3://").partition("/")
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{1,61}[A-Za-z0-9]", name, re.ASCII):
        raise UsageError("An S3 address is s3://bucket/prefix, with a valid bucket name.")
    return Bucket(name, profile), key


class _Connection:
    def __init__(self, profile: str | None) -> None:
        self._profile, self._is_greeted = profile, False
        try:
            session = boto3.Session(profile_name=profile)
            self._make_client = partial(session.client, "s3", **_place_of(profile))
            self.client = self._client(_ANSWER, attempts=3)
            self._keys = session.get_credentials()
        except exceptions.BotoCoreError as error:
            raise ServiceError(f"The S3 settings cannot be used: {error}") from None
        except ValueError:
            raise UsageError("The S3 endpoint must look like https://host:9000.") from None
        if "@" in (host := urlsplit(self.client.meta.endpoint_url).netloc):
            raise UsageError("The S3 endpoint must look like https://host:9000, with no password.")
        self.name = f"The object store at {host}"

    def greet(self, bucket: str) -> None:
        """A wrong address shows within seconds, though a large transfer may later take longer."""
        if not self._is_greeted:
            with _connecting:  # A session is for one thread at a time.
                impatient = self._client(_FIRST_ANSWER, attempts=1)
            with suppress(exceptions.ClientError):
                impatient.head_bucket(Bucket=bucket)
            self._is_greeted = True

    def has_other_keys_now(self) -> bool:
        fresh = boto3.Session(profile_name=self._profile).get_credentials()
        # Temporary keys renew themselves, and are new each time that they are asked for.
        if fresh is None or self._keys is None or hasattr(fresh, "refresh_needed"):
            return False
        return bool(fresh.get_frozen_credentials() != self._keys.get_frozen_credentials())

    def _client(self, read_timeout: float, *, attempts: int) -> Any:
        config = Config(
            connect_timeout=_CONNECT,
            read_timeout=read_timeout,
            max_pool_connections=CONNECTIONS,
            # Only this mode backs off from any 429, as R2 and GCS answer to quick writes of a key.
            retries={"mode": "legacy", "total_max_attempts": attempts},
            # GCS and older services refuse the newer checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            ignore_configured_endpoint_urls=True if self._profile else None,
        )
        return self._make_client(config=config)


def _place_of(profile: str | None) -> dict[str, str | None]:
    if profile is None:
        return {"region_name": os.environ.get("AWS_REGION") or None}
    from botocore.session import Session

    settings = Session(profile=profile).get_scoped_config()
    return {"region_name": settings.get("region"), "endpoint_url": settings.get("endpoint_url")}


def _code(error: exceptions.ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code"))


def _status(error: exceptions.ClientError) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


def _translated(error: exceptions.ClientError, service: str, bucket: str) -> Exception:
    code, status, address = _code(error), _status(error), f"s3://{bucket}"
    if status == 404:
        return FileNotFoundError(errno.ENOENT, "No such object", address)
    if code == "BucketAlreadyOwnedByYou":
        return FileExistsError(address)
    if code == "PreconditionFailed":
        return OSError("it changed while it was being read")
    if code in _WRONG_KEYS:
        return ServiceError(
            f"{service} refused the keys. Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    if code in _FULL or status == 507:
        return DiskFullError(f"{service} has no room left for {address}. {DiskFullError.REMEDY}")
    if status >= 500 or status == 429 or code == "RequestTimeout":
        return OutageError(f"{service} is not able to serve ({code}).")
    if status == 403:
        return PermissionError(
            f"{service} does not let these keys {error.operation_name} in {address}. The manual's "
            "page on clusters has the policy that they need"
        )
    return OSError(f"{service} answered {code} for {address}")


def _unreachable(error: exceptions.BotoCoreError, service: str) -> Exception:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return ServiceError(
            f"{service} has a certificate that is not trusted. Set AWS_CA_BUNDLE to its CA's file."
        )
    if isinstance(error, exceptions.NoCredentialsError):
        return ServiceError(
            f"{service} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, a profile, or a role."
        )
    passing = exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError
    if isinstance(error, passing):
        return OutageError(
            f"{service} cannot be reached. Check that it is running, and AWS_ENDPOINT_URL."
        )
    return ServiceError(f"{service} cannot be used: {error}")
