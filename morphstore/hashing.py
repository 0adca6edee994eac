"""The digest behind every identity in a store. A change here changes the store's format."""

import hashlib
import json
from collections.abc import Iterable, Mapping

Template = tuple[bytes, bytes]  # what comes before a field's value, and what comes after it


def canonical(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), check_circular=False).encode()


def digest(value: object) -> str:
    """128 bits of a JSON value, in hexadecimal."""
    return digest_bytes(canonical(value))


def digest_bytes(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=16).hexdigest()


def template(record: Mapping[str, object], field: str) -> Template:
    """For a record that is to be hashed with many values of one more field."""
    before = canonical({name: value for name, value in record.items() if name < field} | {field: 0})
    after = canonical({name: value for name, value in record.items() if name > field})
    return before.removesuffix(b"0}"), b"}" if after == b"{}" else b"," + after[1:]


def digests(templates: Iterable[Template], value: object) -> list[str]:
    """The `digest` of each template's record, with this value in its field."""
    between = canonical(value)
    return [digest_bytes(between.join(parts)) for parts in templates]
