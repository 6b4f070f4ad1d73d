# OLD: playground.hosts.api.protocol
from playground.hosts.api.protocol import ChatCompletionRequest

ChatCall = ChatCompletionRequest
