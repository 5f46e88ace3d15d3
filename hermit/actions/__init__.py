"""What an operator can do. REST, the panel and the CLI all call these, from a thread.

They raise `hermit.errors.Problem`. Checking the caller's role is the caller's job, except for
`admin`, which says whether they may set addresses that Hermit will call.

One that raises has changed nothing. One that takes `confirmed` raises `Unconfirmed` until the
caller has agreed to what it would also do.
"""
