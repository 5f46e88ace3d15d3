"""Servers that others wrote, and certificates, on loopback."""

import asyncio
import os
import ssl
import sys
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hermit.sdk.testing import until
from tests.support.programs import program


@asynccontextmanager
async def serving(name, *arguments, port):
    """Runs the program until the block ends, which begins once it listens."""
    path = program(name, path=os.environ["PATH"] + ":/usr/sbin")
    child = await asyncio.create_subprocess_exec(
        path, *map(str, arguments), stdout=sys.__stderr__, stderr=sys.__stderr__
    )

    async def listens():
        assert child.returncode is None, f"{name} has ended"
        with suppress(ConnectionRefusedError):
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
            return True

    try:
        await until(listens)
        yield child
    finally:
        if child.returncode is None:
            child.kill()
        await child.wait()


class Certificate:
    """A self-signed one for 127.0.0.1, with a context for each side."""

    def __init__(self, folder):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        name = x509.Name.from_rfc4514_string("CN=Test")
        day, pem = timedelta(days=1), serialization.Encoding.PEM
        signed = (
            x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
            .add_extension(
                x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
            )
            .sign(key, hashes.SHA256())
        )
        self.file, self.key_file = folder / "certificate.pem", folder / "key.pem"
        self.file.write_bytes(signed.public_bytes(pem))
        self.key_file.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        self.server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.load_cert_chain(self.file, self.key_file)
        self.client = ssl.create_default_context(cafile=self.file)
