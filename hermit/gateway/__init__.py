"""The running system: `app` builds it from the parts below."""
