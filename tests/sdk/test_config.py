import pytest
from pydantic import ValidationError

from hermit.sdk import BaseUrl, ChannelConfig, Secret, Token, advanced


class Settings(ChannelConfig):
    token: Secret = "t"
    app_id: Token = ""
    api_base: BaseUrl = advanced("https://chat.example")


@pytest.mark.parametrize("pasted", [" abc\r\n", '"abc"', "“abc”", "\ufeffabc\u200b", "`abc`\u00a0"])
def test_pasting_debris_is_dropped(pasted):
    assert Settings(token=pasted).token == "abc"


def test_values_as_people_give_them():
    settings = Settings(app_id=123, api_base=" http://chat.example/v1/ ")
    assert (settings.app_id, settings.api_base) == ("123", "http://chat.example/v1")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("token", ' "" '),
        ("tokn", "hunter2"),
        ("api_base", "hunter2.example"),
        ("api_base", "ftp://hunter2.example"),
        ("api_base", "https://ann:hunter2@chat.example"),
        ("proxy", "ftp://ann:hunter2@proxy.example"),
    ],
)
def test_a_bad_value_names_its_key_and_is_not_shown(key, value):
    with pytest.raises(ValidationError) as caught:
        Settings(**{key: value})
    assert caught.value.errors()[0]["loc"] == (key,)
    assert "hunter2" not in str(caught.value)


def test_the_schema_marks_secrets_and_advanced_fields():
    schema = Settings.model_json_schema()["properties"]
    assert schema["token"]["format"] == schema["proxy"]["anyOf"][0]["format"] == "password"
    assert "format" not in schema["app_id"]
    assert schema["api_base"]["x-advanced"]


def test_an_address_stays_one_when_it_is_advanced():
    class Elsewhere(ChannelConfig):
        server: BaseUrl = advanced("https://chat.example")
        key: Secret = advanced("k")

    schema = Elsewhere.model_json_schema()["properties"]
    assert schema["server"]["x-address"] and schema["key"]["format"] == "password"
