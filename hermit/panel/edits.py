"""Saving only what was edited in a form, however long it has been open.

Each form carries an encrypted note of what its fields showed. A posted field is compared with that
note, to see whether it was edited, and the note with what is stored now, to find conflicts.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from typing import Any

import orjson
from cryptography.exceptions import InvalidTag
from django.http import QueryDict
from django.utils.text import Truncator

from hermit.errors import Conflict
from hermit.panel.forms import BoundField, Form
from hermit.vault import digest, vault

SHOWN = "_shown"
QUOTED_CHARACTERS = 200


class Edit:
    """Give it forms that start from what is stored now. A POST binds them to that, as edited."""

    def __init__(self, posted: QueryDict, *forms: Form) -> None:
        self._posted = posted
        self._edited: set[BoundField] = set()
        self._conflicts: list[BoundField] = []
        self._notes = _read_notes(posted)
        for form in forms:
            noted(form)
        if not posted:
            return
        for form in forms:
            self._compare(form)
        for form in forms:
            form.bind({field.html_name: self._merged(field) for field in form})
            for field in form:
                if field in self._conflicts:
                    form.mark(_conflict(field), field.name)

    def changes(self, *forms: Form) -> dict[str, Any]:
        """The edited values of these forms. Raises `Conflict` if another edit came first."""
        if self._conflicts:
            labels = ", ".join(dict.fromkeys(str(field.label) for field in self._conflicts))
            raise Conflict(f"Nothing was saved. Changed both here and somewhere else: {labels}.")
        return {f.name: f.read() for form in forms for f in form if f in self._edited}

    def _compare(self, form: Form) -> None:
        edited = [field for field in form if self._was_edited(field)]
        choice = form.chosen_by
        if choice and self._typed(choice) != choice.initial_text:
            # What is stored belongs to another choice, so these fields stand or fall together.
            if edited or self._was_edited(choice):
                self._edited |= {choice, *form}
            if edited and not self._was_edited(choice):
                self._conflicts.append(choice)
            return
        for field in edited:
            if field.field.stored or self._typed(field) != field.initial_text:
                self._edited.add(field)
                if self._noted(field)[1] != _state(field)[1]:
                    self._conflicts.append(field)

    def _merged(self, field: BoundField) -> str:
        return self._typed(field) if field in self._edited else field.initial_text

    def _typed(self, field: BoundField) -> str:
        if field.is_switch:
            return "on" if field.html_name in self._posted else ""
        return field.as_sent(str(self._posted.get(field.html_name, field.initial_text)))

    def _was_edited(self, field: BoundField) -> bool:
        if field.html_name not in self._posted and not (
            field.is_switch and (self._notes is None or field.html_name in self._notes)
        ):
            return False  # it was not on the page
        return digest_of(self._typed(field)) != self._noted(field)[0]

    def _noted(self, field: BoundField) -> list[str]:
        """With no note at all the form counts as fresh; with a damaged one, as wholly stale."""
        return _state(field) if self._notes is None else self._notes.get(field.html_name, ["", ""])


def noted(form: Form) -> Form:
    """Makes the form carry its note. `Edit` does this too."""
    states = {field.html_name: _state(field) for field in form}
    form.shown = urlsafe_b64encode(vault().seal({SHOWN: states})).decode()
    return form


def digest_of(value: Any) -> str:
    return digest(orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode())[:16]


def _state(field: BoundField) -> list[str]:
    """What it shows, and what is stored: for a secret, these differ."""
    shown = digest_of(field.initial_text)
    return [shown, field.field.stored or shown]


def _read_notes(posted: QueryDict) -> dict[str, list[str]] | None:
    if SHOWN not in posted:
        return None
    notes: dict[str, list[str]] = {}
    for note in posted.getlist(SHOWN):
        with suppress(InvalidTag, ValueError, KeyError, TypeError):
            notes |= vault().unseal(urlsafe_b64decode(note))[SHOWN]
    return notes


def _conflict(field: BoundField) -> str:
    if field.is_switch:
        change = "switched on" if field.initial else "switched off"
    elif field.field.stored:
        change = "changed"
    elif present := field.field.options.get(field.initial_text, field.initial_text):
        change = f"changed to “{Truncator(present).chars(QUOTED_CHARACTERS)}”"
    else:
        change = "emptied"
    return f"This was {change} after you opened the form. Save again to replace that with yours."
