from hermit.sdk.markup import DelimitedMarkup, TextFormat


class WhatsAppMarkup(DelimitedMarkup):
    bold, italic, strike = "*", "_", "~"


TEXT = TextFormat(limit=4096, unit="utf16", markup=WhatsAppMarkup())
