"""Puts TLS with a private CA in front of the Oracle emulator, on loopback.

usage: oracle_tls.py FOLDER PORT EMULATOR_PORT one-way|mutual

It first writes two wallets into FOLDER. `trusting` holds only the CA's certificate. `keyed` is like an Autonomous
Database's: it also holds a client's certificate, and its key under the password `wallet-only`.
"""

import contextlib
import datetime
import ipaddress
import select
import socket
import ssl
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOOPBACK = "127.0.0.1"
PEM = serialization.Encoding.PEM


@dataclass
class Identity:
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate

    def to_pem(self, encryption: serialization.KeySerializationEncryption) -> bytes:
        key = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption)
        return bytes(key + self.certificate.public_bytes(PEM))


def issue(name: str, issuer: Identity | None) -> Identity:
    """Makes a key and its certificate, which is a CA's if there is no issuer."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    now = datetime.datetime.now(datetime.UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.certificate.subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=1))
        .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))]), critical=False)
        .sign(issuer.key if issuer else key, hashes.SHA256())
    )
    return Identity(key, certificate)


def write_wallets(folder: Path, is_mutual: bool) -> ssl.SSLContext:
    """Writes the wallets, and returns the context of the server that goes with them."""
    authority = issue("authority", None)
    trusted = authority.certificate.public_bytes(PEM)
    client = issue("client", authority).to_pem(serialization.BestAvailableEncryption(b"wallet-only"))
    for wallet, content in (("trusting", trusted), ("keyed", client + trusted)):
        (folder / wallet).mkdir(parents=True, exist_ok=True)
        (folder / wallet / "ewallet.pem").write_bytes(content)

    (folder / "server.pem").write_bytes(issue("server", authority).to_pem(serialization.NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    if is_mutual:
        context.load_verify_locations(cadata=trusted.decode())
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def copy(source: socket.socket, target: socket.socket) -> bool:
    """Passes on what has arrived, and returns whether the connection is still open."""
    data = source.recv(1 << 16)
    target.sendall(data)
    return bool(data)


def relay(plain: socket.socket, context: ssl.SSLContext, emulator_port: int) -> None:
    with contextlib.suppress(OSError):
        client = context.wrap_socket(plain.dup(), server_side=True)
        with client, socket.create_connection((LOOPBACK, emulator_port)) as emulator:
            peers = {client: emulator, emulator: client}
            while all(copy(ready, peers[ready]) for ready in select.select(list(peers), [], [])[0]):
                pass
    # Closing with unread data would reset the connection, and the client would miss a failed handshake's alert.
    with plain, contextlib.suppress(OSError):
        plain.shutdown(socket.SHUT_WR)
        while plain.recv(1 << 16):
            pass


def main(folder: str, port: str, emulator_port: str, mode: str) -> None:
    context = write_wallets(Path(folder), is_mutual=mode == "mutual")
    with socket.create_server((LOOPBACK, int(port))) as listener:
        while True:
            connection, _ = listener.accept()
            threading.Thread(target=relay, args=(connection, context, int(emulator_port)), daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
