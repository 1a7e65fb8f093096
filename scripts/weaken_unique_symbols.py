"""weaken_unique_symbols.py LIBRARY...: makes their STB_GNU_UNIQUE symbols weak, in place.

The loader keeps one of each unique symbol for a whole process, whichever library defines it. A
bundled libstdc++ would so share its locale's tables with the system's, and break every other
package's streams.
"""

import struct
import sys
from pathlib import Path

SHT_DYNSYM, STB_WEAK, STB_GNU_UNIQUE = 11, 2, 10


def weaken(library: Path) -> None:
    elf = bytearray(library.read_bytes())
    # The offsets are those of Elf64_Ehdr, Elf64_Shdr and Elf64_Sym.
    first, step, count = struct.unpack_from("=Q10xHH", elf, 40)
    for section in range(first, first + step * count, step):
        kind, start, size, symbol_size = struct.unpack_from("=4xI16xQQ16xQ", elf, section)
        if kind != SHT_DYNSYM:
            continue
        for info in range(start + 4, start + size, symbol_size):
            if elf[info] >> 4 == STB_GNU_UNIQUE:
                elf[info] = STB_WEAK << 4 | elf[info] & 0xF
    library.write_bytes(elf)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        weaken(Path(name))
