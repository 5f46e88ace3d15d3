"""Saving only what was edited in a form, however long it has been open.

Each form carries an encrypted note of what its fields showed. A posted field is compared with that
note, to see whether it was edited, and the note with what is stored now, to find conflicts.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from django.http import QueryDict
from django.utils.text import Truncator

from hermit.errors import Conflict, Problem, Unconfirmed
from hermit.panel.forms import Field, Form, digest_of
from hermit.vault import vault

SHOWN = "_shown"
QUOTED_CHARACTERS = 200


class Edit:
    """Give it forms built from what is stored now. With a POST, they then show the edits too."""

    def __init__(self, posted: QueryDict, *forms: Form) -> None:
        self._posted, self._forms = posted, forms
        self._edited: dict[str, str] = {}
        self._conflicts: list[Field] = []
        self._notes = _read_notes(posted)
        for form in forms:
            noted(form)
        if posted:
            self._merge()

    def changes(self) -> dict[str, str]:
        """The text of the edited fields, by name. Raises `Conflict` if another edit came first."""
        if self._conflicts:
            labels = ", ".join(dict.fromkeys(field.label for field in self._conflicts))
            raise Conflict(f"Nothing was saved. Changed both here and somewhere else: {labels}.")
        return self._edited

    def mark(self, problem: Problem) -> None:
        """Show it in the form that has its field, or else in the first."""
        if isinstance(problem, Unconfirmed):
            raise problem
        named = (form for form in self._forms if form.find(problem.field))
        next(named, self._forms[0]).mark(problem)

    def _merge(self) -> None:
        fields = {field.name: field for form in self._forms for field in form.fields}
        for form in self._forms:
            edited = [field for field in form.fields if self._was_edited(field)]
            choice = fields.get(form.chosen_by)
            if choice and self._typed(choice) != choice.text:
                # What is stored belongs to another choice, so these fields stand or fall together.
                if edited or self._was_edited(choice):
                    self._edited |= {f.name: self._typed(f) for f in (choice, *form.fields)}
                if edited and not self._was_edited(choice):
                    self._conflicts.append(choice)
                continue
            for field in edited:
                if field.stored or self._typed(field) != field.text:
                    self._edited[field.name] = self._typed(field)
                    if self._noted(field)[1] != _state(field)[1]:
                        self._conflicts.append(field)
        for field in self._conflicts:
            field.error = _conflict(field)
        for name, text in self._edited.items():
            fields[name].value = text

    def _typed(self, field: Field) -> str:
        if field.type == "checkbox":
            return "on" if field.name in self._posted else ""
        return field.as_sent(str(self._posted.get(field.name, field.text)))

    def _was_edited(self, field: Field) -> bool:
        if field.name not in self._posted and not (
            field.type == "checkbox" and (self._notes is None or field.name in self._notes)
        ):
            return False  # it was not on the page
        return digest_of(self._typed(field)) != self._noted(field)[0]

    def _noted(self, field: Field) -> list[str]:
        """With no note at all the form counts as fresh; with a damaged one, as wholly stale."""
        return _state(field) if self._notes is None else self._notes.get(field.name, ["", ""])


def noted(form: Form) -> Form:
    """Makes the form carry its note. `Edit` does this too."""
    states = {field.name: _state(field) for field in form.fields}
    form.shown = urlsafe_b64encode(vault().seal({SHOWN: states})).decode()
    return form


def _state(field: Field) -> list[str]:
    """What it shows, and what is stored: for a secret, these differ."""
    shown = digest_of(field.text)
    return [shown, field.stored or shown]


def _read_notes(posted: QueryDict) -> dict[str, list[str]] | None:
    if SHOWN not in posted:
        return None
    notes: dict[str, list[str]] = {}
    for note in posted.getlist(SHOWN):
        with suppress(InvalidTag, ValueError, KeyError, TypeError):
            notes |= vault().unseal(urlsafe_b64decode(note))[SHOWN]
    return notes


def _conflict(field: Field) -> str:
    if field.type == "checkbox":
        change = "switched on" if field.text else "switched off"
    elif field.stored:
        change = "changed"
    elif present := field.options.get(field.text, field.text):
        change = f"changed to “{Truncator(present).chars(QUOTED_CHARACTERS)}”"
    else:
        change = "emptied"
    return f"This was {change} after you opened the form. Save again to replace that with yours."
