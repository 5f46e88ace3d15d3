"""How long data is kept, and the sweep that removes the rest in small steps."""

import copy
import logging
import time
from itertools import chain
from typing import Annotated

from django.db import transaction
from django.utils.text import get_text_list
from pydantic import Field

from hermit.actions.inputs import Input
from hermit.changes import announce
from hermit.errors import Consent, require_consent
from hermit.operations import orphans
from hermit.operations.expiry import Expiry, Steps
from hermit.operations.models import Retention
from hermit.runtime import publish

log = logging.getLogger("hermit.retention")

SWEEP_SECONDS = 6 * 3600

Days = Annotated[int, Field(ge=0, le=36_500)]


class RetentionChange(Input):
    """In days; 0 is for ever. What is left out stays as it is."""

    turn_days: Days | None = None
    file_days: Days | None = None
    stranger_days: Days | None = None
    audit_days: Days | None = None


def update(given: RetentionChange, confirmed: Consent = False) -> Retention:
    """Raises `Unconfirmed` if a shorter period would delete what is stored now."""
    if confirmed is not True:
        _ask(given, confirmed)
    with transaction.atomic():
        policy, _ = Retention.objects.select_for_update().get_or_create(id=1)
        changes = []
        for key, field in RetentionChange.model_fields.items():
            if (days := getattr(given, key)) not in (None, getattr(policy, key)):
                changes.append(f"{field.alias} from {getattr(policy, key)} to {days}")
                setattr(policy, key, days)
        if changes:
            policy.swept_at = None
            policy.save()
            announce("retention.update", detail=", ".join(changes))
    return policy


def _ask(given: RetentionChange, confirmed: Consent) -> None:
    policy = Retention.current()
    wanted, shorter = copy.copy(policy), False
    for key, days in given.model_dump(exclude_none=True).items():
        shorter |= days > 0 and not 0 < getattr(policy, key) <= days
        setattr(wanted, key, days)
    counts = Expiry(wanted).count() if shorter else {}
    if going := [f"{n:,} {what}{'s' * (n > 1)}" for what, n in counts.items() if n]:
        require_consent(
            confirmed,
            about=f"retention {_days(wanted)}",
            consequence=f"This deletes {get_text_list(going, 'and')} within minutes, for good.",
            verb="Save and delete",
        )


def sweep() -> Steps:
    """Does nothing unless one is due, and ends at once if the policy changes meanwhile."""
    policy, _ = Retention.objects.get_or_create(id=1)
    if time.time() - (policy.swept_at or 0) < SWEEP_SECONDS:
        return
    unchanged, total = Retention.objects.filter(**_days(policy)), 0
    for count in chain(Expiry(policy).remove(), orphans.sweep()):
        total += count
        yield count
        if not unchanged.exists():
            break
    unchanged.update(swept_at=time.time())
    if total:
        log.info("Removed %d records that were past their time", total)
        publish("erased")


def _days(policy: Retention) -> dict[str, int]:
    return {key: getattr(policy, key) for key in RetentionChange.model_fields}
