"""The keys of the members and of the helper, and what is signed and encrypted with them."""

import hashlib
import hmac
import secrets
from pathlib import Path
from typing import Annotated, Generic, Self, TypeVar

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hpke import AEAD, KDF, KEM, Suite
from pydantic import Field

from isletguard.core.errors import DistrustError
from isletguard.core.values import Document, Value
from isletguard.fl.messages import Hash
from isletguard.fl.vdaf.statement import MAX_UPDATES

Ed25519Signature = Annotated[bytes, Field(min_length=64, max_length=64)]
Secret = Annotated[bytes, Field(min_length=32, max_length=32, repr=False)]
SealedKey = Annotated[bytes, Field(min_length=80, max_length=80)]
Content = TypeVar("Content", bound=Value)
_SUITE = Suite(KEM.X25519, KDF.HKDF_SHA256, AEAD.CHACHA20_POLY1305)
_GROUP_KEY = b"isletguard-group-key/1"


def digest(value: Value) -> bytes:
    """Return the SHA-256 of a value's JSON. Whatever is signed has a `format`, which separates the kinds."""
    return hashlib.sha256(value.model_dump_json().encode()).digest()


def is_signed(value: Value, signature: bytes, signing_key: bytes) -> bool:
    """Return whether the owner of a public key signed this value."""
    try:
        Ed25519PublicKey.from_public_bytes(signing_key).verify(signature, digest(value))
    except InvalidSignature:
        return False
    return True


class MemberKeys(Value):
    """A member's public keys, and the weight of its updates. The helper's operator pins them."""

    signing_key: Hash
    encryption_key: Hash
    weight: int = Field(default=1, ge=1, le=MAX_UPDATES)


class HelperKeys(Document):
    """The helper's public keys, which every member pins."""

    format: str = "isletguard-helper/1"
    address: str = Field(pattern="^0x[0-9a-fA-F]{40}$")
    """The account that countersigns the chain's records."""
    signing_key: Hash
    encryption_key: Hash


class Signed(Value, Generic[Content]):
    """A value with the helper's signature."""

    content: Content
    signature: Ed25519Signature

    def checked(self, helper: HelperKeys, name: str) -> Content:
        """Return the value if this helper signed it. `name` says what it is."""
        if not is_signed(self.content, self.signature, helper.signing_key):
            raise DistrustError(f"{name} is not signed by the helper {helper.address}")
        return self.content


class SecretKeys(Document):
    """The Ed25519 and X25519 keys of a member or of the helper."""

    format: str = "isletguard-private-keys/1"
    signing: Secret
    decryption: Secret

    @classmethod
    def load_or_create(cls, path: Path) -> Self:
        """Read the keys from an owner-only file, which is made if absent."""
        if not path.exists():
            cls(signing=secrets.token_bytes(32), decryption=secrets.token_bytes(32)).write(
                path, replace=False
            )
        return cls.read(path)

    @property
    def signer(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(self.signing)

    @property
    def decrypter(self) -> X25519PrivateKey:
        return X25519PrivateKey.from_private_bytes(self.decryption)

    def public(self) -> MemberKeys:
        """Return the public halves."""
        return MemberKeys(
            signing_key=self.signer.public_key().public_bytes_raw(),
            encryption_key=self.decrypter.public_key().public_bytes_raw(),
        )

    def sign(self, value: Value) -> bytes:
        """Sign a value. Signing it again gives the same bytes."""
        return self.signer.sign(digest(value))


class GroupKey(Value):
    """The secret that the helper shares with the members, and keeps from the provider."""

    secret: Secret

    @classmethod
    def unseal(cls, sealed: bytes, keys: SecretKeys) -> Self:
        """Decrypt the key that `seal` made for this member."""
        try:
            return cls(secret=_SUITE.decrypt(sealed, keys.decrypter, info=_GROUP_KEY))
        except (InvalidTag, ValueError):
            raise DistrustError("the group key was not sealed for it") from None

    def seal(self, member: MemberKeys) -> bytes:
        """Encrypt the key to a member by HPKE."""
        key = X25519PublicKey.from_public_bytes(member.encryption_key)
        return _SUITE.encrypt(self.secret, key, info=_GROUP_KEY)

    @property
    def fingerprint_seed(self) -> bytes:
        """The seed of the helper's share of the fingerprints' key."""
        return self._derive(b"fingerprint")

    def encrypt(self, content: bytes) -> bytes:
        """Encrypt under a key that is derived from the content's hash, and so serves for nothing else."""
        return self._cipher(hashlib.sha256(content).digest()).encrypt(bytes(12), content, None)

    def decrypt(self, sealed: bytes, sha256: bytes) -> bytes:
        """Decrypt the content that has this hash."""
        try:
            return self._cipher(sha256).decrypt(bytes(12), sealed, None)
        except InvalidTag:
            raise DistrustError("the helper's shares are not those that it signed for") from None

    def _cipher(self, sha256: bytes) -> ChaCha20Poly1305:
        return ChaCha20Poly1305(self._derive(b"shares" + sha256))

    def _derive(self, purpose: bytes) -> bytes:
        return hmac.digest(self.secret, purpose, "sha256")
