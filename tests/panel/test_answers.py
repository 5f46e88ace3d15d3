"""How an answer looks in the test chat and in transcripts."""

from base64 import b64encode
from io import BytesIO

from PIL import Image
from playwright.async_api import expect

from tests.panel.test_agents import say


async def test_a_picture_in_the_text_is_shown_and_its_data_never(page, hermit, agent):
    Image.new("RGB", (300, 200), "teal").save(png := BytesIO(), "PNG")
    data = b64encode(png.getvalue()).decode()
    await hermit.add_agent()
    await page.goto("/agents/bot")
    gate = agent.will_pause(f"Here: ![Chart](data:image/png;base64,{data[:200]}", f"{data[200:]})")
    await say(page, "Draw")
    answer = page.locator(".answer")
    await expect(answer).to_have_text("Here:")
    gate.set()
    await expect(answer.get_by_role("img", name="A picture")).to_have_js_property(
        "naturalWidth", 300
    )
    await expect(answer).to_have_text("Here:")
