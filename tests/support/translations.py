"""Brings each `.po` file in step with the catalogue, and compiles it. It needs no gettext tools.

Run `python -m tests.support.translations`, translate what it names, and run it again.
"""

import sys

import polib

from agents.wording.catalogue import NOTICES
from agents.wording.languages import DOMAIN, ENGLISH, FOLDER, SHIPPED

TRANSLATED = [language for language in SHIPPED if language != ENGLISH]


def path(language, suffix):
    return FOLDER / language / "LC_MESSAGES" / f"{DOMAIN}.{suffix}"


def in_step(language):
    """A translation of English that has since changed is kept, and marked as fuzzy."""
    source = path(language, "po")
    before = {entry.msgctxt: entry for entry in polib.pofile(source)} if source.exists() else {}
    catalogue = polib.POFile(wrapwidth=0)
    catalogue.header = f"{SHIPPED[language]}. Model-translated; no native speaker has checked it."
    catalogue.metadata = {"Language": language, "Content-Type": "text/plain; charset=UTF-8"}
    for key, notice in NOTICES.items():
        entry = polib.POEntry(msgctxt=key, msgid=notice.english, comment=notice.when)
        if old := before.get(key):
            entry.msgstr = old.msgstr
            entry.flags = ["fuzzy"] if old.fuzzy or old.msgid != notice.english else []
        catalogue.append(entry)
    return catalogue


def main():
    missing = []
    for language in TRANSLATED:
        catalogue = in_step(language)
        path(language, "po").parent.mkdir(parents=True, exist_ok=True)
        catalogue.save(path(language, "po"), newline="\n")
        catalogue.save_as_mofile(path(language, "mo"))
        missing += [f"{language}: {entry.msgctxt}" for entry in catalogue if not entry.translated()]
    sys.exit("\n".join(["Untranslated or fuzzy:", *missing]) if missing else 0)


if __name__ == "__main__":
    main()
