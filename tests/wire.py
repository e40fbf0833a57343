"""A volunteer's side of the protocol, written from docs/formats.md and sharing no code with the product."""

import http.client
import json
import struct
from hashlib import sha256

from nacl.signing import SigningKey, VerifyKey

ENVELOPE = struct.Struct("<8s32sQ64sI")


def dense_payload(values):
    """For a model of one slice."""
    part = struct.pack(f"<{len(values)}f", *values)
    head = b"PLPAYLD1" + struct.pack("<II", 0, len(part)) + sha256(part).digest()
    whole = head + part
    return whole, {"hash": sha256(whole).hexdigest(), "root": sha256(head).hexdigest(), "bytes": len(whole)}


class Stranger:
    def __init__(self, hub, number, name=""):
        self.hub = hub
        self.key = SigningKey(bytes([number]) * 32)
        self.name = name
        self.nonce = "00" * 16
        self.serial = 0
        self.known = 0

    def signing_input(self, purpose, text):
        return f"potluck/1/{purpose}\0".encode() + bytes.fromhex(self.hub.id) + bytes(8) + text

    def envelope(self, purpose, message):
        text = json.dumps(message).encode()
        signature = self.key.sign(self.signing_input(purpose, text)).signature
        return ENVELOPE.pack(b"PLSIGND1", bytes(self.key.verify_key), 0, signature, len(text)) + text

    def read_reply(self, body):
        _, signer, _, signature, _ = ENVELOPE.unpack_from(body)
        VerifyKey(signer).verify(self.signing_input("reply", body[ENVELOPE.size :]), signature)
        reply = json.loads(body[ENVELOPE.size :])
        self.nonce, self.known = reply["nonce"], reply["ledger_length"]
        return reply

    def post(self, route, body):
        connection = http.client.HTTPConnection("127.0.0.1", self.hub.port, timeout=20)
        try:
            connection.request("POST", f"/c/{self.hub.id}/v1/{route}", body)
            response = connection.getresponse()
            return response.status, self.read_reply(response.read())
        finally:
            connection.close()

    def lease(self):
        for _ in range(2):  # the first reply brings a nonce
            self.serial += 1
            request = {"verb": "ask", "nonce": self.nonce, "process": "00" * 8, "serial": self.serial}
            request |= {"name": self.name, "next_entry": self.known, "patient": False}
            _, reply = self.post("request", self.envelope("request", request))
        return reply["lease"]

    def contribution(self, lease, values, purpose="contribution"):
        payload, ref = dense_payload(values)
        arithmetic = {"engine": "test", "device": "cpu", "precision": "float32", "threads": 1, "micro_batch": 1}
        return self.envelope(purpose, {"lease": lease, "payload": ref, "loss": 1, "arithmetic": arithmetic}) + payload
