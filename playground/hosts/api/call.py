# OLD: playground.hosts.api.protocol
from playground.hosts.api.protocol import GenerationRequest

Call = GenerationRequest
