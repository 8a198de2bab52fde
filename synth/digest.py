"""Hashes of files and settings, which are the same on every machine.

Never hash a computed float. Its last bits vary with the CPU and the libraries, and a store would
then be refused wherever it was not made.
"""

import hashlib
import json


def digest_bytes(data: bytes) -> str:
    """Return the hash of a file's contents."""
    return hashlib.sha256(data).hexdigest()[:32]


def digest_values(values: object) -> str:
    """Return the hash of plain JSON values. The order of a table's keys does not count."""
    return digest_bytes(json.dumps(values, sort_keys=True).encode())
