"""HTTPS with a private certificate authority: a TLS proxy on loopback in front of `skillproof serve`."""

import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest
import trustme
from binary import SKILLPROOF, report, skillproof, with_status
from servers import LOOPBACK, serving

AUTHORITY = trustme.CA()


@contextmanager
def tls_proxy(backend, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as client,
                socket.create_connection((LOOPBACK, urlsplit(backend).port)) as server,
            ):
                other = {client: server, server: client}
                while True:
                    for source in select.select(list(other), [], [])[0]:
                        # More than a TLS record, so that nothing waits in a buffer that select cannot see.
                        if not (data := source.recv(65536)):
                            return
                        other[source].sendall(data)

    class Proxy(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 128

    with Proxy((LOOPBACK, 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield f"https://{LOOPBACK}:{proxy.server_address[1]}/mcp"
        finally:
            proxy.shutdown()


@pytest.fixture(scope="module")
def backend():
    with serving(SKILLPROOF, "serve", "--port", "{port}") as url:
        yield url


@pytest.fixture
def url(backend):
    with tls_proxy(backend, AUTHORITY.issue_cert(LOOPBACK)) as url:
        yield url


@pytest.fixture
def pem(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


def assert_refused(code, found):
    assert (code, with_status(found, "pass"), with_status(found, "fail")) == (3, [], [])
    [error] = found["errors"]
    assert "certificate" in error
    assert "--ca-cert" in error


def test_with_ca_cert_the_results_are_those_of_plain_http(backend, url, pem):
    (code, secure), (_, plain) = (
        report("run", "--url", url, "--ca-cert", pem),
        report("run", "--url", backend),
    )
    assert (code, secure["errors"], secure["verified"]) == (0, [], plain["verified"])
    for status in ["pass", "warn"]:
        assert with_status(secure, status) == with_status(plain, status)


def test_ssl_cert_file_is_trusted(url, pem):
    code, found = report("run", "--url", url, env={"SSL_CERT_FILE": str(pem)})
    assert (code, found["errors"]) == (0, [])


def test_the_settings_name_a_bundle_beside_them(url, tmp_path):
    bundle = b"Another authority\n" + trustme.CA().cert_pem.bytes() + AUTHORITY.cert_pem.bytes()
    (tmp_path / "bundle.pem").write_bytes(bundle.replace(b"\n", b"\r\n"))
    (tmp_path / "skillproof.toml").write_text(f'url = "{url}"\nca-cert = "bundle.pem"\n')
    code, found = report("run", "--config", tmp_path / "skillproof.toml")
    assert (code, found["errors"]) == (0, [])


def test_an_unknown_authority_ends_the_run_with_a_hint(url):
    assert_refused(*report("run", "--url", url))


def test_ca_cert_replaces_the_systems_authorities(url, pem, tmp_path):
    trustme.CA().cert_pem.write_to_path(other := tmp_path / "other.pem")
    assert_refused(*report("run", "--url", url, "--ca-cert", other, env={"SSL_CERT_FILE": str(pem)}))


def test_a_certificate_for_another_name_is_refused(backend, pem):
    with tls_proxy(backend, AUTHORITY.issue_cert("other.test")) as url:
        assert_refused(*report("run", "--url", url, "--ca-cert", pem))


def test_a_file_without_a_certificate_is_wrong_usage(url, pem):
    AUTHORITY.private_key_pem.write_to_path(pem)
    done = skillproof("run", "--url", url, "--ca-cert", pem)
    assert (done.returncode, done.stderr) == (2, f"error: {pem} holds no PEM certificate\n")
