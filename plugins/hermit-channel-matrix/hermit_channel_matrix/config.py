from typing import Literal

from pydantic import Field

from hermit.sdk import BaseUrl, ChannelConfig, HeaderToken, Secret, advanced


class Settings(ChannelConfig):
    base_url: BaseUrl = Field(
        title="Homeserver address", description="Such as https://matrix-client.matrix.org."
    )
    access_token: HeaderToken = Field(
        title="Access token", description="Of a session that no other client uses."
    )
    recovery_key: Secret | None = advanced(
        None,
        title="Recovery key",
        description="If another client has set up encryption for this account, this lets Hermit "
        "verify its own session.",
    )
    invitations: Literal["anyone", "own_server", "nobody"] = advanced(
        "anyone",
        title="Accept invitations from",
        description="The agent's access rules still decide who is answered.",
    )
    send_as: Literal["text", "notice"] = advanced(
        "text",
        title="Send replies as",
        description="Other bots ignore a notice, but most clients do not announce one.",
    )
