"""secp256k1 on coincurve, and the hashing of 32-byte words that the contracts do."""

import secrets

from coincurve import PublicKey
from eth_hash.auto import keccak

FIELD = 2**256 - 2**32 - 977
ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


def random_scalar() -> int:
    """Draw a secret from 1 to ORDER − 1, with the operating system's randomness."""
    return 1 + secrets.randbelow(ORDER - 1)


def hash_words(*words: int | bytes) -> bytes:
    """Return Solidity's `keccak256(abi.encode(...))` of numbers, addresses and 32-byte values."""
    return keccak(b"".join(w.to_bytes(32) if isinstance(w, int) else w.rjust(32, b"\0") for w in words))


def tag(name: str) -> bytes:
    """Return the domain tag that keeps the hashes of one purpose apart from all others."""
    return keccak(f"isletguard/1/{name}".encode())


def times_generator(scalar: int) -> PublicKey:
    return PublicKey.from_secret(scalar.to_bytes(32))


def times(scalar: int, point: PublicKey) -> PublicKey:
    return point.multiply(scalar.to_bytes(32))


def add(one: PublicKey, other: PublicKey) -> PublicKey:
    return PublicKey.combine_keys([one, other])


def lift(x: int) -> PublicKey:
    """Return the point with this x and even y. Raises ValueError where `ecrecover` would refuse it."""
    if not 0 < x < ORDER:
        raise ValueError("x is out of range")
    return PublicKey(b"\x02" + x.to_bytes(32))


def is_point(x: int) -> bool:
    """Return whether `lift` accepts this x."""
    try:
        lift(x)
    except ValueError:
        return False
    return True


def x_only(secret: int) -> tuple[int, int]:
    """Return the key's x, and the secret of the point with that x and even y, as in BIP 340."""
    x, y = times_generator(secret).point()
    return x, ORDER - secret if y % 2 else secret


def address_of(point: PublicKey) -> bytes:
    """Return the 20 bytes of a point's Ethereum address."""
    return keccak(point.format(compressed=False)[1:])[12:]


def derive_scalar(purpose: str, secret: int, *context: int | bytes) -> int:
    """Derive a secret that only the holder of `secret` can compute or link to it."""
    return 1 + int.from_bytes(hash_words(tag(purpose), secret, *context)) % (ORDER - 1)
