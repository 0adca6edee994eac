"""The digest behind every identity in a store. A change here changes the store's format."""

import hashlib
import json


def canonical(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def digest(value: object) -> str:
    """128 bits of a JSON value, in hexadecimal."""
    return hashlib.blake2b(canonical(value), digest_size=16).hexdigest()
