"""A relay on loopback that reads whole packets, to stand in for servers that differ from ours."""
import contextlib
import socket
import threading


class Hangup(Exception):
    """Ends the client's connection."""


class Relay:
    """Subclasses frame the packets, and may change, answer or withhold those of the client."""

    def __init__(self, server_port, tls=None):
        self.server_port = server_port
        self.tls = tls
        self.connections = 0
        self.clients = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def read(self, stream):
        """One packet, or nothing at the end."""
        raise NotImplementedError

    def to_server(self, packet, client):
        return packet

    def to_client(self, packet):
        return packet

    def hang_up(self):
        for client in self.clients:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        while True:
            threading.Thread(target=self._serve, args=self.listener.accept()[:1],
                             daemon=True).start()

    def _serve(self, client):
        self.connections += 1
        self.clients.append(client)
        try:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client = self.tls.wrap_socket(client, server_side=True) if self.tls else client
            server = socket.create_connection(("127.0.0.1", self.server_port))
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError:
            client.close()
            return
        with client, server:
            back = threading.Thread(target=self._copy, args=(server, client, self.to_client),
                                    daemon=True)
            back.start()
            self._copy(client, server, lambda packet: self.to_server(packet, client))
            back.join()

    def _copy(self, source, target, change):
        try:
            with source.makefile("rb") as stream:
                while packet := self.read(stream):
                    target.sendall(change(packet))
            ending = socket.SHUT_WR
        except (OSError, Hangup):
            ending = socket.SHUT_RDWR
        with contextlib.suppress(OSError):
            socket.socket.shutdown(target, ending)


class MongoRelay(Relay):
    def __init__(self, server_port):
        super().__init__(server_port)
        self.uri = f"mongodb://127.0.0.1:{self.port}/?directConnection=true"

    def read(self, stream):
        header = stream.read(4)
        return header and header + stream.read(int.from_bytes(header, "little") - 4)
