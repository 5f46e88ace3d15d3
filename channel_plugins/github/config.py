from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from channel_plugins.github import keys
from hermit.sdk import BaseUrl, ChannelConfig, HeaderToken, Secret, Token, advanced

API_BASE = "https://api.github.com"

ApiUrl = Annotated[
    BaseUrl, AfterValidator(lambda url: API_BASE if url == "https://github.com" else url)
]


class GitHubConfig(ChannelConfig):
    webhook_secret: Secret = Field(
        title="Webhook secret",
        description="A long random text of your choice. Give GitHub's webhook the same one.",
    )
    token: HeaderToken | None = Field(
        None,
        title="Access token",
        description="Of the bot's own account. Leave it empty for a GitHub App.",
        examples=["ghp_…"],
    )
    app_id: Token | None = Field(
        None, title="App ID", description="For a GitHub App: its App ID or Client ID."
    )
    private_key: Annotated[Secret, AfterValidator(keys.clean)] | None = Field(
        None,
        title="Private key",
        description="For a GitHub App: the contents of its .pem file.",
        json_schema_extra={"x-multiline": True},
    )
    api_base: ApiUrl = advanced(
        API_BASE, title="API address", description="For Enterprise Server: https://HOST/api/v3."
    )

    @model_validator(mode="after")
    def _one_identity(self) -> Self:
        if self.token and (self.app_id or self.private_key):
            raise ValueError("Give either token, or app_id and private_key, but not both.")
        if not (self.token or (self.app_id and self.private_key)):
            raise ValueError("Give token, or a GitHub App's app_id and private_key.")
        return self


def site_of(api_base: str) -> str:
    """Where people's browsers go."""
    if api_base.endswith("/api/v3"):
        return api_base.removesuffix("/api/v3")
    return api_base.replace("://api.", "://", 1)
