import asyncio
import inspect

from hermit.sdk import AgentBackend, Completed, Failed, Text


class ScriptedAgent:
    """The `scripted` backend. It answers "You said: ..." unless a script is waiting.

    A script's steps are text, agent events, `asyncio.Event`s to wait for, and exceptions to raise.
    """

    def __init__(self):
        self.requests = []
        self.files = []
        self.cancelled = 0
        self.running = 0
        self._scripts = []
        self.otherwise = None
        """Gives the steps for a request, when no script is waiting."""
        self.backend = AgentBackend(
            key="scripted", display_name="Scripted", run=self._run, accepts=self._accepts
        )
        self.takes = ("",)
        """Prefixes of the media types that it takes."""

    def will(self, *steps):
        self._scripts.append(steps)

    def will_pause(self, before, *after):
        """Streams `before`, then waits until the returned event is set."""
        gate = asyncio.Event()
        self.will(before, gate, *after)
        return gate

    @property
    def texts(self):
        return [request.text for request in self.requests]

    def _accepts(self, config, media_type):
        return media_type.startswith(self.takes)

    async def _run(self, config, request, http):
        usual = self.otherwise or (lambda request: [f"You said: {request.text}"])
        steps = self._scripts.pop(0) if self._scripts else usual(request)
        self.files += [(file.name, file.media_type, await file.read()) for file in request.files]
        self.requests.append(request)
        self.running += 1
        try:
            for step in steps:
                if isinstance(step, asyncio.Event):
                    await step.wait()
                elif isinstance(step, Exception):
                    raise step
                elif inspect.isfunction(step):
                    step(request)
                else:
                    yield Text(step) if isinstance(step, str) else step
            if not (steps and isinstance(steps[-1], Completed | Failed)):
                yield Completed()
        except asyncio.CancelledError:
            self.cancelled += 1
            raise
        finally:
            self.running -= 1
