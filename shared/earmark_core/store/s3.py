"""The S3 client: MinIO's, with short time-outs, one for each process, and errors of our own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import BinaryIO
from urllib.parse import urlsplit

import certifi
import urllib3
from minio import Minio
from minio.credentials.providers import AWSConfigProvider, ChainedProvider, EnvAWSProvider
from minio.datatypes import Object
from minio.error import InvalidResponseError, S3Error, ServerError
from minio.helpers import check_bucket_name

from earmark_core.errors import OutageError, ServiceError, UsageError

_CONNECT, _FIRST_ANSWER, _ANSWER = 3, 4, 30  # seconds
_PART = 16 << 20
_WRONG_KEYS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}


def split(address: str) -> tuple[str, str]:
    """The bucket and the key of s3://bucket/key."""
    bucket, _, key = address.removeprefix("s3://").partition("/")
    try:
        check_bucket_name(bucket)
    except ValueError:
        raise UsageError("An S3 address is s3://bucket/prefix, with a valid bucket name.") from None
    return bucket, key


def endpoint() -> tuple[str, bool]:
    """The host and port, and whether to use TLS."""
    url = urlsplit(os.environ.get("AWS_ENDPOINT_URL") or "https://s3.amazonaws.com")
    if url.scheme not in ("http", "https") or not url.netloc or "@" in url.netloc:
        raise UsageError("AWS_ENDPOINT_URL must look like https://host:9000, with no password.")
    return url.netloc, url.scheme == "https"


@contextmanager
def client(bucket: str) -> Iterator[Minio]:
    """Raises FileNotFoundError or another OSError about one object, else a ServiceError."""
    host, secure = endpoint()
    name = f"The object store at {host}"
    try:
        # A client shared across a fork mixes up its answers.
        yield _connect(os.getpid(), host, secure, bucket, os.environ.get("AWS_ACCESS_KEY_ID"))
    except S3Error as error:
        if error.code in ("NoSuchKey", "NoSuchBucket"):
            raise FileNotFoundError(2, "No such object", f"s3://{bucket}") from None
        if error.code in _WRONG_KEYS:
            raise ServiceError(
                f"{name} refused the keys. Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            ) from None
        if error.response.status >= 500 or error.code == "RequestTimeout":
            raise OutageError(f"{name} is not able to serve ({error.code}).") from None
        raise OSError(f"{name} answered {error.code} for s3://{bucket}") from None
    except (urllib3.exceptions.HTTPError, ServerError, InvalidResponseError) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise ServiceError(
                f"{name} has a certificate that is not trusted. Set AWS_CA_BUNDLE to its CA's file."
            ) from None
        raise OutageError(
            f"{name} cannot be reached. Check that it is running, and AWS_ENDPOINT_URL."
        ) from None


def get(bucket: str, key: str, start: int = 0, size: int = 0, etag: str = "") -> bytes:
    with client(bucket) as s3:
        condition = {"If-Match": f'"{etag}"'} if etag else {}
        with s3.get_object(bucket, key, start, size, {**condition}) as response:
            return response.read()


def put(bucket: str, key: str, file: BinaryIO, size: int) -> None:
    with client(bucket) as s3:
        file.seek(0)
        # S3 takes at most 10,000 parts. MinIO's parallel upload reads ahead without bound.
        part = max(_PART, size // 9_999)
        s3.put_object(bucket, key, file, size, part_size=part, num_parallel_uploads=1)


def objects(bucket: str, prefix: str, *, recursive: bool) -> Iterator[tuple[str, Object]]:
    """Each object with its key, in order, a page at a time."""
    with client(bucket) as s3:
        for found in s3.list_objects(bucket, prefix, recursive):
            if found.object_name and not found.is_dir:
                yield found.object_name, found


@cache
def _connect(_process: int, host: str, secure: bool, bucket: str, _user: str | None) -> Minio:
    keys = ChainedProvider([EnvAWSProvider(), AWSConfigProvider()])
    try:
        keys.retrieve()
    except ValueError:
        raise ServiceError(
            f"The object store at {host} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from None

    def make(answer: float, retries: int) -> Minio:
        pool = urllib3.PoolManager(
            timeout=urllib3.Timeout(connect=_CONNECT, read=answer),
            retries=urllib3.Retry(retries, backoff_factor=0.1, status_forcelist=(500, 502, 503)),
            maxsize=16,
            ca_certs=(secure and (os.environ.get("AWS_CA_BUNDLE") or certifi.where())) or None,
        )
        region = os.environ.get("AWS_REGION")
        return Minio(host, secure=secure, region=region, credentials=keys, http_client=pool)

    # A wrong address shows within seconds, though a large transfer may later take longer.
    try:
        make(_FIRST_ANSWER, 0).bucket_exists(bucket)
    except S3Error as error:
        if error.code != "AccessDenied":  # keys may be good for a prefix only
            raise
    return make(_ANSWER, 2)
