# OLD: playground.hosts.api.protocol
from playground.hosts.api.protocol import find_model, stand_in_note  # noqa: F401

listed = find_model
