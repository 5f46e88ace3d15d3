"""Names a plugin that blocks the event loop. Plugins share the loop, so that stops them all."""

import asyncio
import logging
import threading
from dataclasses import dataclass
from types import FrameType

from agents.models import Notice
from channel_plugins.registry import registry
from hermit.gateway.channels.pool import Pool
from hermit.gateway.tasks import Tasks
from hermit.threads import LoopProbe, place

log = logging.getLogger("hermit.channels")

LOOK_SECONDS = 0.25
ADVICE = "Its author should move blocking calls to asyncio.to_thread."


@dataclass(frozen=True)
class _Suspect:
    channel_types: list[str]
    frames: list[FrameType]
    """Those in the plugin's own code, innermost first."""


def watch(tasks: Tasks, pool: Pool) -> None:
    """From a thread, so that the log has it even if the loop never comes back."""
    loop, ended = asyncio.get_running_loop(), threading.Event()
    probe = LoopProbe(loop, threading.current_thread())

    def look() -> None:
        call, sightings = None, 0
        while not ended.wait(LOOK_SECONDS):
            suspect = _suspect(probe.stack()) if probe.blocked_for() else None
            before, call = call, suspect and suspect.frames[-1]
            sightings = sightings + 1 if call is before else 1
            # Not at the first, since a loop that is only busy may be anywhere.
            if suspect and sightings == 2:
                fault = f"blocked every channel, in {place(suspect.frames[0])}. {ADVICE}"
                log.error("The plugin for %s %s", " and ".join(suspect.channel_types), fault)
                loop.call_soon_threadsafe(tell, suspect.channel_types, f"The plugin {fault}")

    def tell(channel_types: list[str], text: str) -> None:
        for channel in pool.channels.values():
            if channel.row.channel_type in channel_types:
                channel.health.notice(Notice.Kind.PLUGIN.value, text)

    threading.Thread(target=look, name="hermit-blocking", daemon=True).start()
    tasks.spawn(asyncio.Event().wait()).add_done_callback(lambda _: ended.set())


def _suspect(stack: list[FrameType]) -> _Suspect | None:
    modules = [f"{frame.f_globals.get('__name__')}." for frame in stack]
    if "importlib._bootstrap." in modules:
        return None  # An import is slow only once.
    homes = {key: _home(plugin.manifest.start) for key, plugin in list(registry.plugins.items())}
    for home in homes.values():
        frames = [f for f, module in zip(stack, modules, strict=True) if module.startswith(home)]
        if frames:
            return _Suspect([key for key in homes if homes[key] == home], frames)
    return None


def _home(start: object) -> str:
    """How the names of a plugin's modules begin, going by its `start`."""
    names = getattr(getattr(start, "func", start), "__globals__", {})
    return f"{names.get('__package__') or names.get('__name__', '?')}."
