"""A stand-in for OCI Generative AI and its token services, which checks each request with Oracle's own SDK.

usage: oci_service.py FOLDER PORT

It writes throwaway keys and a configuration file into FOLDER, and appends each chat call to FOLDER/calls.jsonl.
While FOLDER/revoke exists, the next chat call removes it and ends every token.
"""

import base64
import datetime
import hashlib
import ipaddress
import json
import re
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import oci
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.x509.oid import NameOID
from oci._vendor import requests

FOLDER, PORT = Path(sys.argv[1]), int(sys.argv[2])
TENANCY, USER, FINGERPRINT = "ocid1.tenancy.oc1..t", "ocid1.user.oc1..u", ":".join(["ab"] * 16)
SIGNED = "date (request-target) host content-length content-type x-content-sha256"
KEY = rsa.generate_private_key(65537, 2048)
TOKENS: dict[str, Any] = {}
LOCK = threading.Lock()


def write_key(name: str, form: serialization.PrivateFormat, passphrase: bytes = b"") -> None:
    seal = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    (FOLDER / name).write_bytes(KEY.private_bytes(serialization.Encoding.PEM, form, seal) + b"OCI_API_KEY\n")


def write_certificate() -> x509.Certificate:
    """One serves as the instance's identity, and as the cluster's server and its authority."""
    name = x509.Name([x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, f"opc-tenant:{TENANCY}")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, KEY.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(KEY, hashes.SHA256())
    (FOLDER / "cert.pem").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    return certificate


def issue(public_key: rsa.RSAPublicKey) -> str:
    life = int((FOLDER / "token-life").read_text())
    claims = {"iat": int(time.time()), "exp": int(time.time()) + life, "n": time.time_ns()}
    token = "e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".x"
    TOKENS[f"ST${token}"] = public_key
    return token


def chat_response(chat: dict[str, Any]) -> dict[str, Any]:
    turn = {"judgeScore": 0.8, "accuracyScore": 0.9, "alucinationScore": 0.1}
    text = json.dumps(
        {"rationale": "ok", **turn, "inferredCsiScore": 0.75, "resolution": 1, "conversationPrecision": 1}
    )
    message = {"role": "ASSISTANT", "content": [{"type": "TEXT", "text": text}]}
    shapes: dict[str, dict[str, Any]] = {
        "GENERIC": {"choices": [{"index": 0, "message": message, "finishReason": "stop"}]},
        "COHERE": {"text": text, "finishReason": "COMPLETE"},
        "COHEREV2": {"message": message, "finishReason": "COMPLETE"},
    }
    usage = {"promptTokens": 11, "completionTokens": 7, "totalTokens": 18}
    return {"chatResponse": {"apiFormat": chat["apiFormat"], "usage": usage, **shapes[chat["apiFormat"]]}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        name = self.path.removeprefix("/opc/v2/identity/").replace("intermediate", "cert")
        self.reply(200 if self.headers["authorization"] == "Bearer Oracle" else 401, (FOLDER / name).read_text())

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["content-length"]))
        route = {"/20231130/actions/chat": self.chat, "/v1/x509": self.federate, "/oke": self.trade}[self.path]
        try:
            with LOCK:
                status, text = route(raw)
        except (AssertionError, InvalidSignature, LookupError, TypeError, ValueError) as error:
            status, text = 418, json.dumps({"message": f"the stand-in objects: {error!r}"})
        self.reply(status, text)

    def chat(self, raw: bytes) -> tuple[int, str]:
        if (FOLDER / "revoke").exists():
            (FOLDER / "revoke").unlink()
            TOKENS.clear()
            (FOLDER / "token").write_text(issue(KEY.public_key()))
        key_id = self.signature()["keyId"]
        if key_id == f"{TENANCY}/{USER}/{FINGERPRINT}":
            self.expect_the_sdks_signature(raw)
        elif key_id in TOKENS:
            self.verify(raw, TOKENS[key_id], SIGNED)
        else:
            return 401, json.dumps({"code": "NotAuthenticated", "message": "The required information was not provided"})
        body = json.loads(raw)
        assert SDK.sanitize_for_serialization(SDK.deserialize_response_data(raw, "ChatDetails")) == body, "unknown keys"
        assert body["compartmentId"] and len(body["servingMode"]) == 2
        with (FOLDER / "calls.jsonl").open("a") as log:
            print(json.dumps({"keyId": key_id, **body}), file=log)
        if "temperature" in body["chatRequest"] and body["servingMode"].get("modelId") == "openai.gpt-5":
            return 400, json.dumps({"code": "400", "message": json.dumps({"error": {"param": "temperature"}})})
        response = json.dumps(chat_response(body["chatRequest"]))
        assert SDK.sanitize_for_serialization(
            SDK.deserialize_response_data(response.encode(), "ChatResult")
        ) == json.loads(response)
        return 200, response

    def federate(self, raw: bytes) -> tuple[int, str]:
        assert (
            self.signature()["keyId"] == f"{TENANCY}/fed-x509/{CERTIFICATE.fingerprint(hashes.SHA1()).hex(':').upper()}"
        )
        self.verify(raw, KEY.public_key(), SIGNED.replace("host ", ""))
        body = json.loads(raw)
        assert [base64.b64decode(body["certificate"]), base64.b64decode(body["intermediateCertificates"][0])] == [
            CERTIFICATE.public_bytes(serialization.Encoding.DER)
        ] * 2
        return 200, json.dumps({"token": issue(serialization.load_der_public_key(base64.b64decode(body["publicKey"])))})

    def trade(self, raw: bytes) -> tuple[int, str]:
        assert self.headers["authorization"] == "Bearer service-account"
        token = issue(serialization.load_der_public_key(base64.b64decode(json.loads(raw)["podKey"])))
        return 200, json.dumps(base64.b64encode(json.dumps({"token": f"ST${token}"}).encode()).decode())

    def signature(self) -> dict[str, str]:
        return parameters(self.headers["authorization"])

    def expect_the_sdks_signature(self, raw: bytes) -> None:
        """This kind of RSA signature has no randomness, so the SDK's own must be the same."""
        headers = {name: self.headers[name] for name in ("date", "content-type")} | {"content-length": str(len(raw))}
        request = requests.Request("POST", f"http://127.0.0.1:{PORT}{self.path}", headers).prepare()
        request.body = raw.decode()
        request.headers["content-length"] = str(len(raw))
        oci.signer.Signer(TENANCY, USER, FINGERPRINT, str(FOLDER / "key.pem"))(request)
        assert parameters(request.headers["authorization"]) == self.signature(), "the signatures differ"
        assert request.headers["x-content-sha256"] == self.headers["x-content-sha256"]

    def verify(self, raw: bytes, public_key: rsa.RSAPublicKey, signed: str) -> None:
        assert self.signature()["headers"] == signed
        assert self.headers["x-content-sha256"] == base64.b64encode(hashlib.sha256(raw).digest()).decode()
        lines = [f"{name}: {self.headers[name] or f'post {self.path}'}" for name in signed.split()]
        signature = base64.b64decode(self.signature()["signature"])
        public_key.verify(signature, "\n".join(lines).encode(), padding.PKCS1v15(), hashes.SHA256())

    def reply(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("content-length", str(len(text.encode())))
        self.send_header("opc-request-id", "request-1")
        self.end_headers()
        self.wfile.write(text.encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def parameters(authorization: str) -> dict[str, str]:
    return dict(re.findall(r'(\w+)="([^"]*)"', authorization))


write_key("key.pem", serialization.PrivateFormat.PKCS8)
write_key("pkcs1.pem", serialization.PrivateFormat.TraditionalOpenSSL)
write_key("sealed.pem", serialization.PrivateFormat.PKCS8, b"pass#phrase")
write_key("legacy.pem", serialization.PrivateFormat.TraditionalOpenSSL, b"pass#phrase")
CERTIFICATE = write_certificate()
(FOLDER / "service-account").write_text("service-account\n")
(FOLDER / "token-life").write_text("3600")
(FOLDER / "token").write_text(issue(KEY.public_key()))
(FOLDER / "config").write_text(
    f"[SESSION]\nkey_file={FOLDER}/key.pem\nsecurity_token_file={FOLDER}/token\n"
    f"[DEFAULT]\nTenancy = {TENANCY}\nfingerprint: {FINGERPRINT}\nregion=sa-saopaulo-1\npass_phrase=pass#phrase\n"
    + "".join(f"[{name}]\nuser={USER}\nkey_file={FOLDER}/{name}.pem\n" for name in ("key", "pkcs1", "sealed", "legacy"))
)
CONFIG = oci.config.from_file(str(FOLDER / "config"), "key")
SDK = oci.generative_ai_inference.GenerativeAiInferenceClient(
    CONFIG, service_endpoint=f"http://127.0.0.1:{PORT}"
).base_client

cluster, tls = Server(("127.0.0.1", 0), Handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(FOLDER / "cert.pem", FOLDER / "key.pem")
cluster.socket = tls.wrap_socket(cluster.socket, server_side=True)
(FOLDER / "cluster-url").write_text(f"https://127.0.0.1:{cluster.server_port}/oke")
threading.Thread(target=cluster.serve_forever, daemon=True).start()
Server(("127.0.0.1", PORT), Handler).serve_forever()
