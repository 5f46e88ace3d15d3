"""What is loaded, from where, what overrides what, and what failed."""

from django.conf import settings
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render

from agents.models import Channel
from channel_plugins.registry import registry
from hermit.panel.pages import Request, admin_page


@admin_page
def index(request: Request) -> HttpResponse:
    counts = dict(Channel.objects.values_list("channel_type").annotate(Count("id")))
    entries = [(entry, counts.get(entry.key, 0)) for entry in registry.listing()]
    context = {
        "failed": [(entry, count) for entry, count in entries if entry.error],
        "loaded": [(entry, count) for entry, count in entries if not entry.error],
        "home": settings.HERMIT_HOME,
    }
    return render(request, "plugins/list.html", context)
