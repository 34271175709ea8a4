"""Conversations to text, ids and loss masks. See `docs/chat.md`."""

from jittok.chat.batches import encode_chats
from jittok.chat.encoding import ChatEncoder, render_chat
from jittok.chat.rendering import ChatOptions

__all__ = ["ChatEncoder", "ChatOptions", "encode_chats", "render_chat"]
