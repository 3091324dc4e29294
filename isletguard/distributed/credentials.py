"""Makes the TLS certificates of the SuperLink and the helper, and the keys by which nodes are known."""

import ipaddress
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import cast

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_ssh_private_key,
    load_ssh_public_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from isletguard.core.errors import InputError, StorageError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.distributed.folders import HelperFolder, LinkFolder, NodeFolder

LOOPBACK = "127.0.0.1"
_LIFETIME, _CLOCK_SLACK = timedelta(days=365), timedelta(days=1)
_MAX_KEY_BYTES = 4096


def split_address(address: str, argument: str) -> tuple[str, int]:
    """Return the host and the port of a HOST:PORT that the user gave as this argument."""
    parts = re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\]):([0-9]{1,5})", address)
    if not (parts and 0 < int(parts[2]) < 2**16):
        raise InputError(f"`{argument}=` must look like host.example.org:8443")
    return parts[1].strip("[]"), int(parts[2])


def tls_names(hosts: Sequence[str], argument: str) -> list[x509.GeneralName]:
    """Return a certificate's names: loopback, and the hosts that the user gave as this argument."""
    return [_name(host, argument) for host in (LOOPBACK, "localhost", *hosts)]


def _name(host: str, argument: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not re.fullmatch(r"(?=.{1,253}$)[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", host):
            raise InputError(f"`{argument}=` must be a host's name or IP address, not {host!r}") from None
        return x509.DNSName(host)


def certify(files: LinkFolder | HelperFolder, names: Sequence[x509.GeneralName]) -> None:
    """Write a server's key and certificate, and the certificate of a new authority that signs it.

    The authority's key is then forgotten, so it can sign no other.
    """
    signer, key = ec.generate_private_key(ec.SECP384R1()), ec.generate_private_key(ec.SECP384R1())
    issuer, now = _subject("IsletGuard run authority"), datetime.now(UTC)

    def draft(subject: x509.Name, holder: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
        span, public = (now - _CLOCK_SLACK, now + _LIFETIME), holder.public_key()
        return (
            x509.CertificateBuilder(issuer, subject, public, x509.random_serial_number(), *span)
            .add_extension(x509.BasicConstraints(ca=holder is signer, path_length=None), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
        )

    only_signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    authority = draft(issuer, signer).add_extension(only_signs_certificates, critical=True)
    server = (
        draft(_subject("IsletGuard server"), key)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    )
    write_atomic(files.key, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    for path, each in ((files.certificate, server), (files.authority, authority)):
        write_atomic(path, each.sign(signer, hashes.SHA384()).public_bytes(Encoding.PEM), public=True)


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def make_node_key(node: NodeFolder) -> ec.EllipticCurvePublicKey:
    """Write a new key pair into a node's folder, and return the public key."""
    key = ec.generate_private_key(ec.SECP384R1())
    write_atomic(node.key, key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    write_public_key(node.public_key, key.public_key())
    return key.public_key()


def read_node_key(node: NodeFolder) -> ec.EllipticCurvePrivateKey:
    """Read the private key in a node's folder."""
    return cast(ec.EllipticCurvePrivateKey, load_ssh_private_key(read_bytes(node.key), None))


def write_public_key(path: Path, key: ec.EllipticCurvePublicKey) -> None:
    """Write a public key in OpenSSH's format."""
    write_atomic(path, key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH) + b"\n", public=True)


def read_public_keys(paths: Sequence[Path]) -> list[ec.EllipticCurvePublicKey]:
    """Read the nodes' public keys, and refuse a file that holds none or repeats another's."""
    keys: list[ec.EllipticCurvePublicKey] = []
    for path in paths:
        try:
            text = read_bytes(path, _MAX_KEY_BYTES)
        except StorageError as error:
            raise InputError(str(error)) from error
        try:
            key = load_ssh_public_key(text.decode("utf-8-sig").strip().encode())
        except (ValueError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, ec.EllipticCurvePublicKey):
            raise InputError(f"{path} is not a node's public key, such as the node.pub from `node init`")
        if key in keys:
            raise InputError(f"{path} has the same key as {paths[keys.index(key)]}; name each site once")
        keys.append(key)
    return keys
