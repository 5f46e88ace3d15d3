"""Why a connection failed, in words that an operator can act on."""

import os
import socket
import ssl

from hermit.sdk.errors import RetryLater

_X509_CAUSES = {
    9: "its certificate is not valid yet",
    10: "its certificate has expired",
    62: "its certificate is for another name",
    64: "its certificate is for another address",
}


def cannot_connect(place: str, error: BaseException) -> RetryLater:
    return RetryLater(f"Could not connect to {place}: {cause_of(error)}.")


def cause_of(error: BaseException) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            untrusted = "its certificate is not signed by an authority that this machine trusts"
            return _X509_CAUSES.get(error.verify_code, untrusted)
        case ssl.SSLError():
            return "TLS failed, so check that this port uses it"
        case socket.gaierror() | UnicodeError():
            return "that name could not be looked up"
        case ConnectionRefusedError():
            return "nothing is listening there"
        case TimeoutError():
            return "it did not answer in time"
        case ConnectionError() | EOFError():
            return "it closed the connection"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
    # asyncio joins the failures of a name's several addresses into one text.
    return "none of its addresses took the connection"
