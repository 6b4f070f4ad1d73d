# OLD: prompts.PromptRenderer, prompts.common_prefix_length
from typing import Any

from playground.core.trace import Prompt
from playground.models.chat.prompts import PromptRenderer, common_prefix_length

shared_length = common_prefix_length


def prefix_length(prompt: Prompt, stop: int | str | None, tokenizer: Any, chat: object) -> int:
    other = PromptRenderer(tokenizer)._same_prefix(prompt, stop)
    return common_prefix_length(prompt.token_ids[:-1], other)
