"""The Check button: a channel's status, then its plugin's own diagnostics."""

import asyncio

from agents.models import Channel
from hermit import runtime
from hermit.errors import Conflict
from hermit.gateway.app import Gateway
from hermit.logs import describe
from hermit.sdk import Finding

CHECK_SECONDS = 20.0
MAX_FINDINGS = 50


def check(channel: Channel) -> list[Finding]:
    """Never empty: the first finding is the channel's status."""

    async def run(gateway: Gateway) -> list[Finding]:
        try:
            async with asyncio.timeout(CHECK_SECONDS):
                running = await gateway.pool.channel(channel.id)
                if not (running and running.handle and running.handle.check):
                    return []
                found = list(await running.handle.check())[:MAX_FINDINGS]
            return [Finding(bool(f.ok), describe(f.title), describe(f.advice)) for f in found]
        except TimeoutError:
            cause = f"The platform did not answer within {CHECK_SECONDS:g} s."
        except Exception as error:
            cause = describe(error)
        return [Finding(False, "The checks could not finish", cause)]

    if not channel.enabled:
        raise Conflict("The channel is switched off.")
    findings = runtime.call(run)
    status, error = Channel.objects.filter(id=channel.id).values_list(
        "runtime_status", "error"
    ).first() or (Channel.Status.DISABLED, "")
    connected = status == Channel.Status.CONNECTED
    return [
        Finding(connected, f"The channel is {'' if connected else 'not '}connected", error),
        *findings,
    ]
