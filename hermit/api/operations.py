"""Alerts, retention, and the agents file. All need an admin."""

from datetime import datetime
from typing import Any, Literal

from django.http import HttpResponse
from ninja import Query
from pydantic import Field

from hermit.actions.inputs import Input
from hermit.api.common import AdminBearer, Output, Page, Request, new_router, paged
from hermit.operations import retention
from hermit.operations.alerts import chats, destinations, outbox
from hermit.operations.models import Alert, AlertSettings, Retention
from hermit.operations.transfer import exporting, importing

router = new_router("Operations")
router.auth = AdminBearer()


class AlertSettingsOut(Output):
    chat: destinations.Chat | None
    chat_problem: str | None = Field(description="Why the chosen chat gets no alerts.")
    webhook_url: str | None
    down_minutes: int
    failures: int


class ChangedAlertSettingsOut(AlertSettingsOut):
    webhook_secret: str | None = Field(description="Shown only here, when the address is new.")


class AlertOut(Output):
    id: int
    at: datetime
    type: str
    text: str
    destination: Alert.Destination
    status: Alert.Status
    error: str
    attempts: int


class RetentionOut(Output):
    turn_days: int
    file_days: int
    stranger_days: int
    audit_days: int
    swept_at: datetime | None


class ImportIn(Input):
    file: str = Field(description="The YAML.")
    variables: dict[str, str] = Field({}, description="The server's environment is never read.")
    dry_run: bool = False


class OutcomeOut(Output):
    agent_id: str
    channel: str | None
    action: Literal["create", "update", "keep"]
    changed: list[str]
    unset: list[str]
    token: str | None
    warning: str | None = Field(description="What is lost by it. It takes `confirm`.")


def _alerts_out(settings: AlertSettings) -> dict[str, Any]:
    return destinations.shown(settings) | {"chat_problem": chats.problem(settings)}


@router.get("/settings/alerts", response=AlertSettingsOut)
def get_alert_settings(request: Request) -> Any:
    return _alerts_out(AlertSettings.current())


@router.patch("/settings/alerts", response=ChangedAlertSettingsOut)
def update_alert_settings(request: Request, body: destinations.AlertChange) -> Any:
    settings, secret = destinations.update(body)
    return _alerts_out(settings) | {"webhook_secret": secret}


@router.get("/alerts", response=list[AlertOut])
def list_alerts(request: Request, response: HttpResponse, page: Query[Page]) -> Any:
    return [outbox.shown(alert) for alert in paged(request, response, outbox.history(), page)]


@router.post("/alerts/test", response=list[AlertOut])
def send_test_alert(request: Request) -> Any:
    return [outbox.shown(alert) for alert in outbox.send_test()]


@router.get("/settings/retention", response=RetentionOut)
def get_retention(request: Request) -> Any:
    return vars(Retention.current())


@router.patch("/settings/retention", response=RetentionOut)
def update_retention(
    request: Request, body: retention.RetentionChange, confirm: bool = False
) -> Any:
    """If a shorter period would delete what is stored, this says how much, and takes `confirm`."""
    return vars(retention.update(body, confirm))


@router.get("/export")
def export_agents(request: Request) -> HttpResponse:
    """Agents and channels as YAML, with the names of variables in place of secrets."""
    return HttpResponse(exporting.export(request.auth.agents()), exporting.CONTENT_TYPE)


@router.post("/import", response=list[OutcomeOut])
def import_agents(request: Request, body: ImportIn, confirm: bool = False) -> Any:
    """Giving a channel another bot drops the replies that wait. If any do, that takes `confirm`."""
    outcomes = importing.run(body.file, body.variables, dry_run=body.dry_run, confirmed=confirm)
    return [vars(each) for each in outcomes]
