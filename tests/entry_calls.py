"""Caller-made entries, through the generated gRPC client."""

import queue

from harness import proto

SMALL = {"k.cubin": b"code", "k.json": b"{}"}


class Exchange:
    def __init__(self, daemon, mode, key=b"key", token="writes", tool="triton", **fields):
        self.outbox = queue.SimpleQueue()
        self.put(request={"key": {"tool": tool, "key": key}, "mode": mode, **fields})
        self.call = daemon.stub.ExchangeEntry(
            iter(self.outbox.get, None),
            timeout=60,
            metadata=[("authorization", f"Bearer {token}")],
        )

    def put(self, **message):
        self.outbox.put(proto().EntryMessage(**message))

    def answer(self):
        """The outputs of a hit, "leased" or "miss"."""
        outputs = {}
        for message in self.call:
            if message.HasField("miss"):
                return "leased" if message.miss.leased else "miss"
            if message.HasField("entry"):
                self.origin = proto().Origin.Name(message.entry.origin)
                self.id = message.entry.id
                return outputs
            if message.HasField("waiting"):
                continue
            name = message.piece.output
            outputs[name] = outputs.get(name, b"") + message.piece.data

    def send(self, outputs, **description):
        for name, data in outputs.items():
            for at in range(0, len(data) or 1, 1 << 20):
                self.put(piece={"output": name, "data": data[at : at + (1 << 20)]})
        self.put(entry={"name": "k", "seconds": 2, **description})
        self.outbox.put(None)
        assert list(self.call) == []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.outbox.put(None)
        self.call.cancel()


def find(daemon, mode="LOOK_UP", **fields):
    with Exchange(daemon, mode, **fields) as exchange:
        return exchange.answer()


def store(daemon, outputs=SMALL, **fields):
    with Exchange(daemon, "STORE", **fields) as exchange:
        exchange.send(outputs)
