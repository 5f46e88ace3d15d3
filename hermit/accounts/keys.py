"""API keys. Only a digest is stored, so a key is shown once."""

import hmac
import secrets
import time
from collections.abc import Mapping

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from hermit.accounts import roles
from hermit.accounts.actors import Actor
from hermit.accounts.models import ApiKey
from hermit.changes import announce
from hermit.errors import Conflict, Invalid
from hermit.runtime import publish
from hermit.vault import digest

PREFIX = "hermit_key_"
MAX_NAME = 100
USE_RESOLUTION_SECONDS = 60


def listed() -> QuerySet[ApiKey]:
    return ApiKey.objects.select_related("operator").prefetch_related("grants").order_by("-id")


def create(name: str, scope: str, given: Mapping[str, str], by: Actor) -> tuple[ApiKey, str]:
    """The row and the key. A key made with a key belongs to that key's operator."""
    name = " ".join(name.split())
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise Invalid(f"Use 1 to {MAX_NAME} printable characters.", field="name")
    if scope not in ApiKey.Scope.values:
        raise Invalid(f"Choose one of: {', '.join(ApiKey.Scope.values)}.", field="scope")
    if scope == ApiKey.Scope.AGENTS and not given:
        raise Invalid("Give it a role on at least one agent.", field="roles")
    if scope != ApiKey.Scope.AGENTS and given:
        raise Invalid("Only a key with the scope `agents` has roles.", field="roles")
    token = PREFIX + secrets.token_urlsafe(32)
    key = ApiKey(
        name=name, scope=scope, digest=digest(token), hint=token[-4:], operator_id=by.operator_id
    )
    try:
        with transaction.atomic():
            key.save()
            roles.assign(key, given)
            announce(
                "key.create", name, ref=key.id, detail=roles.in_words(given) if given else scope
            )
    except IntegrityError:
        raise Conflict("Another key has this name.", field="name") from None
    return key, token


def revoke(key: ApiKey) -> None:
    with transaction.atomic():
        announce("key.revoke", key.name, ref=key.id)
        ApiKey.objects.filter(id=key.id).delete()
        transaction.on_commit(lambda: publish("accounts"))


def for_token(token: str) -> Actor | None:
    """Whose bearer token this is: the admin token, or a key."""
    admin_token = settings.HERMIT_ADMIN_TOKEN
    if admin_token and hmac.compare_digest(digest(token), digest(admin_token)):
        return Actor("the admin token", is_admin=True)
    key = ApiKey.objects.filter(digest=digest(token)).first() if token.startswith(PREFIX) else None
    if key is None:
        return None
    if time.time() - (key.last_used_at or 0) > USE_RESOLUTION_SECONDS:
        ApiKey.objects.filter(id=key.id).update(last_used_at=time.time())
    return Actor(
        f"the key {key.name}",
        is_admin=key.scope == ApiKey.Scope.ADMIN,
        grants=roles.of(key) if key.scope == ApiKey.Scope.AGENTS else {},
        operator_id=key.operator_id,
        only_metrics=key.scope == ApiKey.Scope.METRICS,
    )
