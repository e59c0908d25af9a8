"""Certificates for the servers that tests start."""

import ssl
import subprocess


def self_signed(file):
    """Make a certificate for 127.0.0.1 alone, which is its own CA. Its key is beside it, as `.key`."""
    options = f"-x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={file.stem}"
    command = ["openssl", "req", *options.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        [*command, "-out", file, "-keyout", file.with_suffix(".key")], check=True, capture_output=True
    )
    return file


def serving(certificate):
    """Make the context of a server that shows this certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    return context
