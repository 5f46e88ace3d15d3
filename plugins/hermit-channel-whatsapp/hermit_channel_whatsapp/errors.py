"""Meta's error objects, which come in responses and in delivery statuses alike."""

from typing import Any

from hermit.sdk import ChannelError, NeedsSetup, RateLimited, Refused, RetryLater

WINDOW = (
    "WhatsApp lets a business write to someone only within 24 hours of that person's last "
    "message, and that time is over or never began. Ask them to write to this number, then retry."
)
ADVICE = {
    131026: "That number may not be on WhatsApp, or its app may be too old.",
    131030: "A test number can write only to the recipients listed under To in Meta's API Setup.",
    131042: "Check the account's payment method in WhatsApp Manager.",
    131047: WINDOW,
    131048: "WhatsApp limits this number, since people blocked or reported its messages.",
    133010: "Register this number for the Cloud API in Meta's console.",
}
BAD_TOKEN = {0, 102, 190}
NO_PERMISSION = {3, 10, 131005, *range(200, 300)}
PAIR_LIMIT = 131056
# Meta answers these with status 400 and no Retry-After. The values are seconds to wait.
RATE_LIMITS = {4: 60, 17: 60, 613: 60, 80007: 60, 130429: 1, PAIR_LIMIT: 6}
OUTAGES = {2, 131016, 131057, 133004}
UNKNOWN_FAULTS = {1, 131000}


def explain(error: dict[str, Any]) -> str:
    code, data = error.get("code"), error.get("error_data")
    details = data.get("details") if isinstance(data, dict) else None
    said = ADVICE.get(code) if isinstance(code, int) else None
    said = said or details or error.get("message") or error.get("title") or "No reason was given."
    return f"{said!s:.300} (WhatsApp error {code!s:.20})"


def classify(error: dict[str, Any]) -> ChannelError:
    code, text = error.get("code"), explain(error)
    if "appsecret_proof" in str(error.get("message")):
        return NeedsSetup("This is not the secret of the token's app.", field="app_secret")
    if code in BAD_TOKEN:
        return NeedsSetup(f"Meta does not accept this token: {text}", field="access_token")
    if code in NO_PERMISSION:
        return NeedsSetup(
            "The token needs the permissions whatsapp_business_messaging and "
            f"whatsapp_business_management for this number: {text}",
            field="access_token",
        )
    if code in RATE_LIMITS:
        wait = RATE_LIMITS[code]
        return RateLimited(text, retry_after=wait, scope="chat" if code == PAIR_LIMIT else "bot")
    if code in OUTAGES or code in UNKNOWN_FAULTS or error.get("is_transient"):
        return RetryLater(text, outcome_unknown=code not in OUTAGES)
    return Refused(text)
