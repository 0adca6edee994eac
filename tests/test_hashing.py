import hashlib

from morphstore import hashing


def test_a_digest_is_of_compact_json_with_sorted_keys():
    text = rb'{"a":[1,0.5,null],"b":"\u00e9"}'
    wanted = hashlib.blake2b(text, digest_size=16).hexdigest()
    assert hashing.digest({"b": "é", "a": (1, 0.5, None)}) == wanted
