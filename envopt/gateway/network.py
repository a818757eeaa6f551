"""The way out to providers: a company's proxy, certificate authority and client certificate."""

import os
import ssl
import urllib.request
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import certifi

from envopt.core.errors import BadInput

_AUTHORITY_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Network:
    proxy: str | None = field(repr=False)
    tls: ssl.SSLContext | bool


def find_network(address: str) -> Network:
    parts = urlsplit(address)
    proxies = urllib.request.getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or parts.hostname in _LOOPBACK or urllib.request.proxy_bypass(parts.netloc):
        proxy = None
    elif "://" not in proxy:
        proxy = f"http://{proxy}"
    elif not proxy.lower().startswith(("http://", "https://")):
        raise BadInput(
            f"only HTTP proxies are supported: set {parts.scheme.upper()}_PROXY to one, or NO_PROXY"
        )
    return Network(proxy, _tls() if parts.scheme == "https" else True)


def _tls() -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not context.cert_store_stats()["x509_ca"]:  # As in python.org's Python for macOS.
        context.load_verify_locations(certifi.where())
    for name in _AUTHORITY_VARIABLES:
        if path := os.environ.get(name):
            try:
                context.load_verify_locations(path)
            except OSError:
                raise BadInput(f"{name} names {path}, which is not a file of PEM certificates") from None
    if path := os.environ.get("ENVOPT_CLIENT_CERT"):
        try:
            context.load_cert_chain(path, os.environ.get("ENVOPT_CLIENT_KEY") or None, password="")
        except OSError:
            raise BadInput(
                f"ENVOPT_CLIENT_CERT names {path}: it must be a PEM certificate, with its unencrypted key "
                "in the same file or in ENVOPT_CLIENT_KEY"
            ) from None
    return context
