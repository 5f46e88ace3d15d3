"""Ogg Opus (RFC 3533 and 7845), the format that platforms take for a voice note."""

import struct

_SAMPLES_PER_SECOND = 48_000
_PAGE = struct.Struct("<4s2xq12xB")
"""A page's mark, the samples up to its end, and the number of its segments."""
_HEAD = struct.Struct("<8s2xH")
"""The first packet's mark, and the samples that a player skips."""
_LONGEST_PAGE = _PAGE.size + 255 + 255 * 255


def opus_seconds(data: bytes) -> float | None:
    """How long it plays. None for anything else, whatever its name or media type says."""
    try:
        mark, _, segments = _PAGE.unpack_from(data)
        codec, skipped = _HEAD.unpack_from(data, _PAGE.size + segments)
        if (mark, codec) != (b"OggS", b"OpusHead"):
            return None
        last_page = data.rindex(b"OggS\0", -_LONGEST_PAGE)
        samples: int = _PAGE.unpack_from(data, last_page)[1] - skipped
    except (struct.error, ValueError):
        return None
    return samples / _SAMPLES_PER_SECOND if samples > 0 else None
