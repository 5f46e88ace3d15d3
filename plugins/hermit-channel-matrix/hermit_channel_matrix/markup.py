import json

from hermit.sdk.markup import HtmlMarkup, Length, Part, TextFormat


class MatrixHtml(HtmlMarkup):
    def measure(self, part: Part, length: Length) -> int:
        """An event has both bodies, as JSON."""
        return length(json.dumps([part.text, part.source], ensure_ascii=False))


# An event may have 65,536 bytes. Encryption adds a third, and the envelope takes the rest.
TEXT = TextFormat(limit=40_000, unit="bytes", markup=MatrixHtml())
