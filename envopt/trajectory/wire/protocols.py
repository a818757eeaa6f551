"""Each protocol's parser, by name."""

from envopt.trajectory.wire import chat, gemini, messages, responses
from envopt.trajectory.wire.base import ProtocolName, Wire

WIRES: dict[ProtocolName, Wire] = {
    "chat": chat,
    "responses": responses,
    "messages": messages,
    "gemini": gemini,
}
