from hermit.sdk import Attachment, Refused


class Platform:
    """The files of the in-memory chat. Make it before the channel starts."""

    def __init__(self, chat):
        self.contents = {}
        self.downloads = []
        """Names, in order."""
        self.gates = {}
        """Events for which downloads wait, by name."""
        chat.options["download"] = self._download

    def file(self, name, media_type="image/png", data=None):
        """A message's `attachments`. By default the file holds its name."""
        data = name if data is None else data
        self.contents[name] = data.encode() if isinstance(data, str) else data
        return (Attachment(ref={"name": name}, name=name, media_type=media_type),)

    async def _download(self, attachment):
        self.downloads.append(name := attachment.ref["name"])
        if name in self.gates:
            await self.gates[name].wait()
        if name not in self.contents:
            raise Refused("The file has expired.")
        yield self.contents[name]


def pdf(*pages):
    """With one line of ASCII on each page that has any."""
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for text in pages:
        stream = text and f"BT /F 12 Tf 50 700 Td ({text}) Tj ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents {len(objects) + 2} 0 R"
            "/Resources<</Font<</F 3 0 R>>>>>>",
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        ]
    kids = " ".join(f"{number} 0 R" for number in range(4, len(objects), 2))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    trailer = f"trailer<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF"
    return (body + table + trailer).encode()
