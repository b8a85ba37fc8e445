"""Stands in for MongoDB Atlas: a real server, behind the refusals that Atlas documents."""
import struct

import bson

from relay import MongoRelay

OP_MSG = 2013
# All that ringstore and its driver may send. None is on Atlas's list of unsupported commands, at
# https://www.mongodb.com/docs/atlas/unsupported-commands/; look there before you add one.
ALLOWED = set("""hello isMaster ismaster saslStart saslContinue endSessions find getMore killCursors
    insert update delete count aggregate create createIndexes listIndexes commitTransaction
    abortTransaction connectionStatus collStats enableSharding shardCollection
    listCollections buildInfo""".split())
BANNED = [b"$where", b"$function", b"$accumulator", b"noCursorTimeout", b"$$USER_ROLES"]


class Atlas(MongoRelay):
    def __init__(self, server_port):
        super().__init__(server_port)
        self.refused = set()

    def to_server(self, packet, client):
        _, request, _, operation = struct.unpack_from("<4i", packet)
        if operation != OP_MSG:
            return packet
        # The first key of the document that follows the flags and the section's kind.
        name = packet[26:packet.index(0, 26)].decode()
        if name == "create" and b"storageEngine" in packet:
            cause = "parameter storageEngine is disallowed in create command"
        elif name not in ALLOWED or any(word in packet for word in BANNED):
            cause = f"{name} is not allowed or the syntax is incorrect"
        else:
            return packet
        self.refused.add(cause)
        reply = bson.encode({"ok": 0, "errmsg": cause, "code": 8000, "codeName": "AtlasError"})
        client.sendall(struct.pack("<5ib", 21 + len(reply), 0, request, OP_MSG, 0, 0) + reply)
        return b""
