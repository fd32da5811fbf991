"""Reads a summary index's file from docs/formats.md alone, on a little-endian machine."""
import struct
from collections import namedtuple

PAGE, HEADER, PAYLOAD = 8192, 24, 8160
META, DIRECTORY, DATA = 1, 2, 3
KEY, COUNTED, TIME, DECIMAL, FLOATING, INTERVAL = range(1, 7)
NONE, BUILDING, SUMMARIZED, UNREDUCED, TOO_LARGE = range(5)

COLUMNS = {
    KEY: ["null", "value"],
    COUNTED: ["count"],
    TIME: ["count", "min", "max"],
    DECIMAL: ["count", "min", "max", "scale", "sum0", "sum1", "squares0", "squares1", "squares2",
              "state"],
    FLOATING: ["count", "state"],
    INTERVAL: ["count", "state"],
}

Entry = namedtuple("Entry", "state generation rows cells length checksum address pages")


def _crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def checksum(seed, data):
    crc = 0xFFFFFFFF
    for byte in struct.pack("<I", seed) + data:
        crc = _CRC_TABLE[(crc ^ byte) & 255] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


def varlena_at(summary, offset):
    """What follows the value's header."""
    return summary[offset + 4:offset + (struct.unpack_from("<I", summary, offset)[0] >> 2)]


def wide_integer(*words):
    return int.from_bytes(struct.pack(f"<{len(words)}q", *words), "little", signed=True)


class IndexFile:
    def __init__(self, data, roles):
        self.data = data
        self.roles = roles
        meta = self.payload(0, META)[:184]
        crc, self.pages_per_range, shape, extents, *rest = struct.unpack("<4I5Q32I", meta)
        assert crc == checksum(0, meta[4:])
        assert shape == checksum(0, bytes(roles))
        self.totals = tuple(rest[:5])
        self.directory = [first + page for number, first in enumerate(rest[5:5 + extents])
                          for page in range(2 ** number)]

    def payload(self, block, kind):
        page = self.data[block * PAGE:][:PAGE]
        assert page[HEADER + PAYLOAD:] == b"pidx" + struct.pack("<2H", 1, kind)
        return page[HEADER:HEADER + PAYLOAD]

    def entries(self):
        size = 40 + 8 * -(-self.pages_per_range // 64)
        stored = [self.payload(block, DIRECTORY)[slot * size:][:size]
                  for block in self.directory for slot in range(PAYLOAD // size)]
        for number, entry in enumerate(stored):
            crc, *fields, zero, address = struct.unpack_from("<8IQ", entry)
            assert (crc, zero) == (checksum(number, entry[4:]), 0)
            covered = int.from_bytes(entry[40:], "little")
            yield Entry(*fields, address, [number * self.pages_per_range + page for page
                                           in range(self.pages_per_range) if covered >> page & 1])

    def summary(self, entry):
        first, offset = divmod(entry.address, PAYLOAD)
        blocks = range(first, (entry.address + entry.length - 1) // PAYLOAD + 1)
        summary = b"".join(self.payload(block, DATA) for block in blocks)[offset:][:entry.length]
        assert checksum(0, summary) == entry.checksum
        return summary

    def cells(self, entry):
        """For each cell its rows, and then a dictionary for each column of the index."""
        summary = self.summary(entry)
        count = 1 + sum(len(COLUMNS[role]) for role in self.roles)
        bounds = list(struct.iter_unpack("<2q", summary[:16 * count]))
        widths = [((greatest - least).bit_length() + 7) // 8 for least, greatest in bounds]
        position = len(summary) - sum(widths) * entry.cells
        arrays = []
        for (least, _), width in zip(bounds, widths):
            packed = (summary[position + cell * width:][:width] for cell in range(entry.cells))
            arrays.append([least + int.from_bytes(above, "little") for above in packed])
            position += width * entry.cells
        for cell in zip(*arrays):
            values = iter(cell)
            yield next(values), *({name: next(values) for name in COLUMNS[role]}
                                  for role in self.roles)
