"""A receiver asks with a JSON line of [name, start, length, hole, checksum of what it has or null] for each
piece. The sender answers each with a header, and then the piece's data or a reason."""

import struct

HEADER = struct.Struct("!cI")
# The header's number is the piece's checksum, or the length of the reason.
DATA, SAME, REFUSED = b"D", b"S", b"R"
