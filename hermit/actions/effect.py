"""Makes a committed change take effect."""

from hermit import runtime
from hermit.gateway.app import Gateway


def config_changed(*channel_ids: str) -> None:
    """Returns once it has, in this process, or waits for the commit if inside a transaction.

    Servers also notice changes by themselves.
    """

    async def apply(gateway: Gateway) -> None:
        await gateway.pool.refresh()
        gateway.bus.publish("config")
        for channel_id in channel_ids:
            await gateway.pool.settled(channel_id)

    runtime.after_commit(apply)
