"""No form, route or file shows pydantic's own wording."""

from typing import Annotated, Literal

import pytest
from pydantic import AnyHttpUrl, AwareDatetime, BaseModel, Field, create_model

from hermit.sdk import Config, Refused, Secret, Url
from hermit.sdk.config import parse


class Inner(BaseModel):
    name: str = ""


@pytest.mark.parametrize(
    ("kind", "value", "words"),
    [
        (Annotated[int, Field(ge=1)], 0, "It must be 1 or more."),
        (Annotated[float, Field(le=21600)], 1e6, "It must be 21,600 or less."),
        (Annotated[float, Field(gt=0.5)], 0, "It must be more than 0.5."),
        (int, "many", "It must be a whole number."),
        (int, 1.5, "It must be a whole number."),
        (bool, "perhaps", "It must be true or false."),
        (str, [], "It must be text."),
        (Secret, " ", "It must not be empty."),
        (Annotated[str, Field(max_length=2)], "abc", "It may have at most 2 characters."),
        (
            Annotated[str, Field(pattern="^#")],
            "a",
            "It is not in the form that this setting takes.",
        ),
        (Literal["a", "b"], "c", "It must be 'a' or 'b'."),
        (list[str], "a", "It must be a list."),
        (Inner, "a", "It must be an object with keys and values."),
        (AnyHttpUrl, "a", "It must be a full address, such as https://example.com."),
        (
            AwareDatetime,
            "2030-01-01T00:00",
            "It must have a time zone, as in 2030-01-31T09:30:00Z.",
        ),
        (Url, "a", "must be a full address that starts with http:// or https://"),
    ],
)
def test_a_mistake_is_named_in_plain_words(kind, value, words):
    with pytest.raises(Refused) as refusal:
        parse(create_model("Settings", __base__=Config, setting=(kind, ...)), {"setting": value})
    assert (refusal.value.field, str(refusal.value)) == ("setting", words)


async def test_routes_use_the_same_words(hermit):
    await hermit.add_agent()
    slot = await hermit.ok("POST", "/api/agents/bot/channels", {"namespace": "app"})
    for method, path, body, message in [
        ("POST", "channels", {"channelType": "my app"}, "channelType: Use 1 to 64 letters"),
        ("POST", "channels", {"namespace": "my app"}, "namespace: Start with a letter"),
        ("GET", "turns?limit=0", None, "limit: It must be 1 or more."),
        ("POST", f"sessions/{slot['namespace']}:a/messages", {}, "text: This is required."),
    ]:
        answer = await hermit.call(method, f"/api/agents/bot/{path}", body)
        assert answer.body["error"]["message"].startswith(message)
