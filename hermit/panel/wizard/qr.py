"""QR codes: black on their own white margin in any theme, since many scanners need that."""

from base64 import b64encode


def qr_image(text: str | None) -> str:
    """The `src` of an image, or nothing if there is no text."""
    if not text:
        return ""
    import qrcode
    from qrcode.image.svg import SvgPathFillImage

    svg = qrcode.make(text, image_factory=SvgPathFillImage).to_string()
    return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
