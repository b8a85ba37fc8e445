"""Aedes, and a relay that gives Mosquitto the ways of other brokers."""
from relay import Hangup, Relay
from stack.process import ROOT, Server
from wire import packet_of

CONNECT, CONNACK, PUBACK, SUBSCRIBE = 1, 2, 4, 8
AEDES = ROOT / ".tools/aedes/node_modules/aedes/aedes.js"


class Aedes(Server):
    def __init__(self, folder):
        super().__init__(folder, "aedes")
        self.command = ["node", "--input-type=module", "-e", f"""
            import {{createServer}} from "node:net";
            import {{Aedes}} from "{AEDES.as_uri()}";
            createServer((await Aedes.createBroker()).handle).listen({self.port}, "127.0.0.1");"""]


def body_of(packet):
    return packet[next(at for at in range(1, 5) if packet[at] < 128) + 1:]


class Gate(Relay):
    """Set its attributes to choose how it differs from the broker behind it."""

    loses_acks = False
    closes_on_version_5 = False
    closes_on_sys = False
    denied = ()  # filters
    offers = b""  # more properties for an MQTT 5 CONNACK
    packet_max = 1 << 28

    def __init__(self, broker_port, tls=None):
        super().__init__(broker_port, tls)
        self.url = f"mqtt{'s' * bool(tls)}://127.0.0.1:{self.port}"
        self.protocols = []  # that ALPN agreed on

    def read(self, stream):
        header, size = stream.read(1), 0
        for shift in range(0, 28, 7):
            if not (byte := stream.read(1)):
                return b""
            header, size = header + byte, size | (byte[0] & 127) << shift
            if byte[0] < 128:
                break
        return header + stream.read(size)

    def to_server(self, packet, client):
        kind, body = packet[0] >> 4, body_of(packet)
        if kind == CONNECT and self.tls:
            self.protocols.append(client.selected_alpn_protocol())
        if (len(packet) > self.packet_max
                or kind == CONNECT and body[6] == 5 and self.closes_on_version_5
                or kind == SUBSCRIBE and b"$SYS" in body and self.closes_on_sys):
            raise Hangup
        for name in self.denied if kind == SUBSCRIBE else ():
            if body[:-1].endswith(len(name).to_bytes(2, "big") + name.encode()):
                has_properties = len(body) > len(name) + 5
                client.sendall(packet_of(0x90, body[:2] + b"\0" * has_properties + b"\x80"))
                return b""
        return b"" if self.loses_acks else packet

    def to_client(self, packet):
        body = body_of(packet)
        if packet[0] >> 4 != CONNACK or len(body) == 2:
            return packet
        return packet_of(packet[0], body[:2] + bytes([body[2] + len(self.offers)]) + body[3:]
                         + self.offers)
