"""How many sockets and files this process may have open."""

import sys

WANTED = 65_536

if sys.platform == "win32":

    def limit() -> int:
        return WANTED

    def raise_limit() -> None:
        pass

else:
    import resource

    def limit() -> int:
        soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        return WANTED if soft == resource.RLIM_INFINITY else soft

    def raise_limit() -> None:
        """Each polling channel and each streaming answer holds a socket."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        ceiling = WANTED if hard == resource.RLIM_INFINITY else min(hard, WANTED)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, ceiling), hard))
