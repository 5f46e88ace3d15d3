"""Errors, classed by what Hermit should do next."""


class ChannelError(Exception):
    """A failure in words that the operator can act on. `field` names a config key at fault."""

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class RetryLater(ChannelError):
    """Try again: after `retry_after` seconds if the platform said so, else with backoff.

    `outcome_unknown` means that the platform may have acted on the request.
    """

    def __init__(
        self, message: str, *, retry_after: float | None = None, outcome_unknown: bool = False
    ) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.outcome_unknown = outcome_unknown


class Unreadable(RetryLater):
    """The answer is not what the platform documents. A send that got a 2xx still counts as sent."""


class NeedsSetup(ChannelError):
    """The credentials no longer work. Replies wait until the operator signs in again."""


class Refused(ChannelError):
    """The same request will never succeed: give up."""


class MarkupRefused(Refused):
    """The platform rejected the formatting. Hermit sends that part again as plain text."""


class StorageError(Exception):
    """Hermit could not commit. Let it propagate, so that the platform sends the event again."""


class AgentFailure(Exception):
    """Raised by `collect` when the turn failed."""

    def __init__(self, details: str, *, retryable: bool = False) -> None:
        super().__init__(details)
        self.details = details
        self.retryable = retryable
