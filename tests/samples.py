"""Small data that a working model learns at once."""

import json
import random

COLOURS = ("red", "green", "blue")


def write_cifar(path, count):
    """Noise, brighter in the channel that is its class."""
    chance = random.Random(count)
    records = [
        bytes([i % 3]) + bytes(chance.randrange(128) + 100 * (at // 1024 == i % 3) for at in range(3072))
        for i in range(count)
    ]
    path.write_bytes(b"".join(records))


def write_table(path, count):
    """`kind` says which of two sizes is larger, and `price` follows from size and colour."""
    chance = random.Random(count)
    rows = ["width,height,colour,kind,price"]
    for _ in range(count):
        width, height, colour = *chance.sample(range(10, 100, 10), 2), chance.randrange(3)
        kind = "=wide" if width > height else "tall"
        rows.append(f"{width},{height},{COLOURS[colour]},{kind},{1000 + 3 * width + 100 * colour}")
    path.write_text("\n".join(rows) + "\n")


def write_conversations(path, count):
    """The reply is the colour that was asked for, in capitals."""
    lines = []
    for i in range(count):
        turns = [("user", f"{i} {COLOURS[i % 3]}"), ("assistant", COLOURS[i % 3].upper())]
        lines.append(json.dumps({"messages": [{"role": role, "content": text} for role, text in turns]}))
    path.write_text("\n".join(lines) + "\n")
