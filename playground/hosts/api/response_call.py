# OLD: playground.hosts.api.protocol
from playground.hosts.api.protocol import ResponsesRequest

ResponseCall = ResponsesRequest
