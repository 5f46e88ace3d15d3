"""What a channel's agent and viewers must not learn. It is sealed, beside the plugin's state."""

from agents.store import channels
from agents.store.transactions import Transaction
from hermit.vault import vault

RULES = "hermit:quote-rules"
"""The account, and the key, of the state that says which quotes are checked."""
TEXTS = "hermit:withheld-texts"
"""The account of texts that are sent in place of an outbound turn's reply, by its message id."""
SEARCHED_TURNS = 1000


def rules(tx: Transaction, channel_id: str) -> list[str]:
    sealed = channels.get_state(tx, channel_id, RULES, RULES)
    return vault().unseal(sealed) if sealed else []


def text(tx: Transaction, channel_id: str, message_id: str) -> str:
    sealed = channels.get_state(tx, channel_id, TEXTS, message_id)
    return vault().unseal(sealed) if sealed else ""


def forget_text(tx: Transaction, channel_id: str, message_id: str) -> None:
    channels.delete_state(tx, channel_id, TEXTS, message_id)


def still_stored(
    tx: Transaction, agent_id: str, channel_id: str, conversation_id: int
) -> list[tuple[str, str, str]]:
    """Sender id, text and reply: of this conversation, and of any that a thread began in."""
    latest = f"SELECT id FROM agents_turn WHERE {{}} = ? ORDER BY id DESC LIMIT {SEARCHED_TURNS}"
    return tx.all(
        "SELECT sender_id, text, reply FROM agents_turn WHERE channel_id = ? AND id IN"
        f" (SELECT id FROM ({latest.format('conversation_id')}) AS here"
        f" UNION SELECT id FROM ({latest.format('agent_id')}) AS around) ORDER BY id DESC",
        channel_id,
        conversation_id,
        agent_id,
    )
