"""A tenth of a second of silence, as libsndfile 1.2.2 writes it in Ogg Opus."""

import base64
import zlib

OPUS = zlib.decompress(
    base64.b64decode(
        "eNrzT08PZmBigII9lreswYzDuj2Mwv4FpcUeqYkpjIwWjA27weL+IOUMyMoZgXTCUiMjlv///0uBdIQkphdzAwVz"
        "MpPygVwFQz0ThlEwCkYwAOcalh/CiFwDynGMjUsfsDGDwY///5DRh///AIb9MO0="
    )
)
