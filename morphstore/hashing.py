"""The digest behind every identity in a store. A change here changes the store's format."""

import hashlib
import json


def canonical(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), check_circular=False).encode()


def digest(value: object) -> str:
    """128 bits of a JSON value, in hexadecimal."""
    return digest_bytes(canonical(value))


def digest_bytes(data: bytes | memoryview) -> str:
    return hashlib.blake2b(data, digest_size=16).hexdigest()
