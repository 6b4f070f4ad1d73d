"""Render and tokenize a prompt, and find the prefix of it that other prompts will share."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from numbers import Integral
from typing import Any

from cachetools import LRUCache

from playground.core.documents import Document, checked_documents
from playground.core.errors import InputError
from playground.core.limits import limits
from playground.core.trace import AFTER_SHOWN, Prompt
from playground.core.vocabulary import Vocabulary, common_prefix_length, utf8
from playground.models.chat.fallback import Conversation
from playground.models.chat.messages import as_plain_data, normalised
from playground.models.chat.options import (
    PREFILL,
    ChatOptions,
    checked_options,
    template_variables,
    without_prefill,
)
from playground.models.chat.replies import (
    PLAIN_REQUEST,
    ReplyStart,
    begun_reasoning,
    native_start,
    plain_start,
)
from playground.models.chat.templates import (
    CallFormat,
    call_format,
    render_conversation,
    thinking_format,
)
from playground.models.chat.thinking import SWITCHES, ThinkingFormat

Messages = Sequence[Mapping[str, Any]]
_ANOTHER_QUESTION = {"role": "user", "content": "¤"}
_END_OF_MESSAGES = "zqendprobe"
_RESPELT = (
    "The prompt's token ids are not those that its text gets. The model reads the ids, but a link "
    "or a restarted run has only the text."
)
_TEMPLATED = (
    "The raw prompt begins with a special token, and the shown constraint stands before that. "
    "Give messages to have it inside the chat."
)


class PromptRenderer:
    """Any thread may use it. It holds the lock that a transformers tokenizer needs for that."""

    def __init__(self, tokenizer: Any, vocabulary: Vocabulary) -> None:
        self.tokenizer = tokenizer
        self._vocabulary = vocabulary
        self._lock = threading.RLock()
        self._learnt: dict[str, ThinkingFormat] = {}  # By template, as a user may swap that.
        self._call_formats: LRUCache[tuple[str, str], CallFormat] = LRUCache(16)

    @property
    def template_variables(self) -> frozenset[str]:
        """The names that `template_kwargs` may have."""
        templates = self.tokenizer.chat_template or ""
        sources = templates.values() if isinstance(templates, dict) else [templates]
        return frozenset().union(*map(template_variables, sources))

    @property
    def thinking_format(self) -> ThinkingFormat:
        template = str(self.tokenizer.chat_template)
        with self._lock:
            if template not in self._learnt:
                self._learnt[template] = thinking_format(self.tokenizer, self._end_tokens)
            return self._learnt[template]

    @property
    def _end_tokens(self) -> list[str]:
        return list(filter(None, map(self._vocabulary.special_name, self._vocabulary.eos_ids)))

    def call_format(self, template_kwargs: Mapping[str, Any]) -> CallFormat:
        """How the model writes tool calls. A template's own arguments may choose among formats."""
        kwargs = {k: v for k, v in template_kwargs.items() if k not in (*SWITCHES, PREFILL)}
        key = str(self.tokenizer.chat_template), repr(kwargs)
        with self._lock:
            if key not in self._call_formats:
                learnt = call_format(self.tokenizer, self.thinking_format, self._end_tokens, kwargs)
                self._call_formats[key] = learnt
            return self._call_formats[key]

    def render(
        self,
        prompt: str | Sequence[int] | None,
        messages: Messages | None,
        prefix_stop: int | str | None = None,
        tools: Messages = (),
        documents: object = None,
        thinking: object = None,
        template_kwargs: object = None,
        shown: str = "",
        *,
        context_length: int | None,
    ) -> Prompt:
        """`tools` are in OpenAI's format. With them or documents, a `prompt` is the user's turn.

        `shown` is the constraint in words. It ends the system message, or opens a raw prompt.
        """
        if prompt is not None and messages is not None:
            raise InputError("Give either a prompt or messages, not both.")
        options = checked_options(thinking, template_kwargs, self.template_variables)
        checked = () if documents is None else checked_documents(documents)
        text, token_ids = self._text_and_ids(prompt)
        if token_ids and (tools or checked or shown):
            raise InputError("A prompt of token ids has no room for tools, documents or a schema.")
        if messages is None and (tools or checked):
            messages = [{"role": "user", "content": text}]

        def showing(words: str) -> Prompt:
            if messages is None:
                return self._showing(words, text, options)
            return self._chat(messages, tools, checked, options, words)

        with self._lock:
            rendered = showing(shown)
            if token_ids and token_ids != rendered.token_ids:
                rendered = replace(rendered, token_ids=token_ids, notes=(*rendered.notes, _RESPELT))
            self._check_fits(rendered, context_length)
            if prefix_stop is None:
                other = self._same_prefix(rendered, options)
            else:
                plain = showing("") if shown else rendered
                other = self._prefix(rendered, _prefix_end(plain.text, rendered.text, prefix_stop))
                prefix_stop = prefix_stop if isinstance(prefix_stop, str) else int(prefix_stop)
        rendered = replace(rendered, prefix_stop=prefix_stop, **vars(options))
        # The last token is never part of the prefix, since its logits are the first step's.
        return replace(rendered, prefix_length=common_prefix_length(rendered.token_ids[:-1], other))

    def _text_and_ids(self, prompt: Any) -> tuple[str, tuple[int, ...]]:
        """The text of a prompt, and its token ids if it was given as those."""
        if isinstance(prompt, str | None):
            return prompt or "", ()
        size = self._vocabulary.size
        ids = prompt.tolist() if hasattr(prompt, "tolist") else prompt  # An array or a tensor.
        is_list = isinstance(ids, Sequence) and len(ids) > 0
        if not is_list or not all(isinstance(i, Integral) and 0 <= int(i) < size for i in ids):
            raise InputError(f"The prompt must be a text, or token ids from 0 to {size - 1:,}.")
        token_ids = tuple(map(int, ids))
        with self._lock:
            text = self.tokenizer.decode(list(token_ids), clean_up_tokenization_spaces=False)
        return text, token_ids

    def _showing(self, shown: str, text: str, options: ChatOptions) -> Prompt:
        """A raw prompt behind the constraint, so that the model still goes on from its end."""
        if not shown:
            return self._raw_with_reply(text, options)
        _check_text(text)
        prompt = self._raw_with_reply(shown + AFTER_SHOWN + text, options)
        first_names = map(self._vocabulary.special_name, self._encode(text)[:1])
        is_templated = any(name and text.startswith(name) for name in first_names)
        return replace(prompt, shown=shown, notes=prompt.notes + (_TEMPLATED,) * is_templated)

    def _raw_with_reply(self, text: str, options: ChatOptions) -> Prompt:
        """A raw prompt stays as it is, unless the model is to think."""
        if unused := options.template_kwargs.keys() - set(SWITCHES):
            raise InputError(
                f"template_kwargs: a raw prompt has no chat template to take {min(unused)!r}.",
                hint="Give messages in place of the prompt.",
            )
        prompt = self._raw(text)
        if not options.is_on:
            return prompt
        if self.thinking_format.is_open(text):
            start = native_start(text, text, self.thinking_format, options, may_call=False)
        else:
            start = plain_start(text, options)
        return replace(prompt, reply=start.format, notes=start.notes)

    def _raw(self, text: str) -> Prompt:
        _check_text(text)
        token_ids = self._encode(text)
        # Keep the special tokens that the tokenizer puts before a text, such as <s>. Those that it
        # puts after one are left out, since they would tell the model that the text has ended.
        sample = self.tokenizer("a", return_special_tokens_mask=True)
        leading = tuple(sample["input_ids"][: sample["special_tokens_mask"].index(0)])
        if token_ids[: len(leading)] != leading:
            token_ids = leading + token_ids
        if not token_ids and self.tokenizer.bos_token_id is None:
            raise InputError(
                "The prompt is empty, and this model has no start token to begin from.",
                hint="Write at least one character.",
            )
        return Prompt(text, token_ids or (self.tokenizer.bos_token_id,))

    def _chat(
        self,
        messages: Messages,
        tools: Messages,
        documents: Sequence[Document],
        options: ChatOptions,
        shown: str,
    ) -> Prompt:
        given = as_plain_data(messages)
        conversation = Conversation(normalised(given), list(map(dict, tools)), tuple(documents))
        if options.is_prefill and conversation.messages[-1]["role"] != "assistant":
            raise InputError(f"{PREFILL}: the last message must be the assistant's.")
        has_template = bool(self.tokenizer.chat_template)
        # With no template, tools and documents get a plain transcript. An ordinary chat does not.
        if not has_template and set(conversation.features) <= {"system"}:
            raise InputError("This model has no chat template.", hint="Give it a raw prompt.")
        text, reply, notes = self._until_reply(conversation.with_system(shown), options)
        _check_text(text)
        token_ids = self._encode(text) if has_template else self._raw(text).token_ids
        return Prompt(
            text,
            token_ids,
            tuple(given),
            tools=tuple(tools),
            documents=tuple(documents),
            notes=notes,
            reply=reply,
            shown=shown,
        )

    def _until_reply(self, conversation: Conversation, options: ChatOptions) -> ReplyStart:
        learnt = self.thinking_format
        *earlier, last = conversation.messages
        if options.is_prefill and earlier and (begun := begun_reasoning(last, learnt)) is not None:
            # A template would close the block, or write an empty one in front. So we open it.
            thinking = True if options.budget is None else options.budget
            kwargs = without_prefill(options.template_kwargs) | dict.fromkeys(SWITCHES, True)
            text, reply, notes = self._until_reply(
                replace(conversation, messages=earlier), ChatOptions(thinking, kwargs)
            )
            return ReplyStart(text + reply.opening + begun, replace(reply, opening=""), notes)
        is_plain = bool(options.is_on and not learnt.closing and not options.is_prefill)
        switches = {} if options.is_on is None or is_plain else learnt.switches(options.is_on)
        conversation = replace(conversation, template_kwargs=switches | options.template_kwargs)
        if is_plain:
            conversation = conversation.with_last(PLAIN_REQUEST, "user")
        calls = partial(self.call_format, options.template_kwargs)
        text, notes = render_conversation(self.tokenizer, conversation, calls)
        turn = ""
        if learnt.closing and not options.is_prefill:  # A marker shows where the reply begins.
            marked = conversation.with_last(_END_OF_MESSAGES)
            marked_text, _ = render_conversation(self.tokenizer, marked, calls)
            turn = marked_text.partition(_END_OF_MESSAGES)[2]
        if is_plain:
            start = plain_start(text + learnt.answer_opening, options)
        else:
            start = native_start(text, turn, learnt, options, may_call=bool(conversation.tools))
        return start._replace(notes=notes + start.notes)

    def _prefix(self, prompt: Prompt, length: int) -> tuple[int, ...]:
        """The tokens of the prompt's first characters."""
        text = prompt.text[:length]
        return self._raw(text).token_ids if prompt.messages is None and text else self._encode(text)

    def _same_prefix(self, prompt: Prompt, options: ChatOptions) -> tuple[int, ...]:
        """The tokens of another prompt that agrees with this one just as far as its prefix goes."""
        if prompt.messages is None:
            return self._prefix(prompt, len(prompt.shown))
        # Only the template knows where it puts tools and documents, so it is given a new question.
        system = takewhile(lambda m: m["role"] in ("system", "developer"), prompt.messages)
        kwargs = without_prefill(options.template_kwargs)
        other = [*system, _ANOTHER_QUESTION], prompt.tools, prompt.documents
        try:
            return self._chat(
                *other, replace(options, template_kwargs=kwargs), prompt.shown
            ).token_ids
        except InputError:
            return ()

    def _encode(self, text: str) -> tuple[int, ...]:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _check_fits(self, prompt: Prompt, context_length: int | None) -> None:
        token_ids = prompt.token_ids
        if context_length and len(token_ids) > context_length:
            raise InputError(
                f"The prompt has {len(token_ids):,} tokens, which is more than "
                f"the model's context of {context_length:,}.",
                hint=f"Shorten the prompt{', or leave show_schema out' * bool(prompt.shown)}.",
            )
        if max(token_ids) >= self._vocabulary.size:
            token = self.tokenizer.convert_ids_to_tokens(max(token_ids))
            raise InputError(f"The prompt holds {token!r}, a token that the weights do not have.")


def _check_text(text: str) -> None:
    """Refuse a text before it is tokenized, which takes a second for each million characters."""
    limits.check("prompt_characters", len(text), f"The prompt has {len(text):,} characters")
    utf8(text)  # It raises for a lone surrogate.


def _prefix_end(plain: str, text: str, prefix_stop: int | str) -> int:
    """Where the prefix ends in the text. `prefix_stop` speaks of it with no constraint shown."""
    end = _position(plain, prefix_stop)
    is_before_shown = end <= common_prefix_length(plain, text)
    return end if is_before_shown else max(0, end + len(text) - len(plain))


def _position(text: str, prefix_stop: int | str) -> int:
    """In characters. `prefix_stop` is that position, or a text with which the prefix ends."""
    if isinstance(prefix_stop, str):
        if not prefix_stop or prefix_stop not in text:
            raise InputError(f"prefix_stop is {prefix_stop!r}, which does not stand in the prompt.")
        return text.index(prefix_stop) + len(prefix_stop)
    is_position = isinstance(prefix_stop, Integral) and not isinstance(prefix_stop, bool)
    if not is_position or not 0 <= prefix_stop <= len(text):
        raise InputError(
            f"prefix_stop must be a text of the prompt, or a position from 0 to {len(text):,}, "
            f"not {prefix_stop!r}."
        )
    return int(prefix_stop)
