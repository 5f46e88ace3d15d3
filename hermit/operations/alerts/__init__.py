"""`watch` notices trouble, `outbox` tells the operator; `destinations` and `chats` say where."""
