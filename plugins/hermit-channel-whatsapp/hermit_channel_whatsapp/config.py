from pydantic import Field, field_validator

from hermit.sdk import BaseUrl, ChannelConfig, HeaderToken, Secret, Token, advanced


class Settings(ChannelConfig):
    phone_number_id: Token = Field(
        title="Phone number ID", description="Under the number in API Setup. Not the number itself."
    )
    access_token: HeaderToken = Field(
        title="Access token",
        description="A system user's token lasts. The one from API Setup ends within a day.",
    )
    app_secret: Secret = Field(
        title="App secret", description="From App settings, Basic. It proves who sent a webhook."
    )
    verify_token: Token | None = advanced(
        None, title="Verify token", description="Leave it empty, and Hermit makes one."
    )
    command_menu: bool = advanced(
        True,
        title="Command menu",
        description="Add /new, /stop and /help to the number's commands.",
    )
    api_base: BaseUrl = advanced(
        "https://graph.facebook.com/v23.0", title="API address", description="With its version."
    )

    @field_validator("phone_number_id")
    @classmethod
    def _is_an_id(cls, value: str) -> str:
        if not (value.isascii() and value.isdecimal()):
            raise ValueError("Give the ID that Meta shows under the number. It has only digits.")
        return value
