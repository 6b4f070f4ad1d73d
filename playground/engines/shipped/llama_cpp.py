"""llama.cpp's own grammar sampler, called through the C interface of libllama (`llama.h`)."""

import ctypes
import weakref
from ctypes import c_bool, c_char_p, c_float, c_int32, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np

from playground.core.errors import EngineError, UnsupportedConstraint
from playground.core.timeouts.deadline import check_step_since, cpu_clock
from playground.core.vocabulary import Mask, Vocabulary, per_vocabulary
from playground.engines.matcher import Matcher
from playground.engines.shipped import llama_server
from playground.engines.shipped.libraries import Source


class _TokenData(ctypes.Structure):
    _fields_ = ("id", c_int32), ("logit", c_float), ("p", c_float)


class _TokenDataArray(ctypes.Structure):
    _fields_ = ("data", c_void_p), ("size", c_size_t), ("selected", c_int64), ("sorted", c_bool)


class _ModelParams(ctypes.Structure):
    """Its fields change from build to build. We only hand the defaults back, so any layout fits."""

    _fields_ = (("opaque", c_int64 * 64),)


_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "llama_model_default_params": (_ModelParams, []),
    "llama_model_load_from_file": (c_void_p, [c_char_p, _ModelParams]),
    "llama_model_free": (None, [c_void_p]),
    "llama_model_get_vocab": (c_void_p, [c_void_p]),
    "llama_sampler_init_grammar": (c_void_p, [c_void_p, c_char_p, c_char_p]),
    "llama_sampler_apply": (None, [c_void_p, c_void_p]),
    "llama_sampler_accept": (None, [c_void_p, c_int32]),
    "llama_sampler_clone": (c_void_p, [c_void_p]),
    "llama_sampler_free": (None, [c_void_p]),
}
_NO_LOG = ctypes.CFUNCTYPE(None, c_int32, c_char_p, c_void_p)(lambda *_: None)


@cache
def _llama() -> ctypes.CDLL:
    library = ctypes.CDLL(str(llama_server.shared_library()))
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    library.llama_log_set(_NO_LOG, None)
    library.ggml_backend_load_all_from_path(bytes(llama_server.program().parent))  # type: ignore[union-attr]
    return library


class _LlamaVocabulary:
    """Our vocabulary, loaded in llama.cpp. It lists each text once, so it has `ids` of its own."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        texts = [text for text in dict.fromkeys(vocabulary.tokens) if text]
        id_of = {text: number for number, text in enumerate(texts)}
        self.end_id = len(texts)
        self.ids = [id_of.get(text, self.end_id) for text in vocabulary.tokens]
        self.id_array = np.array(self.ids, np.int32)

        llama = _llama()
        with TemporaryDirectory() as folder:
            path = Path(folder) / "vocabulary.gguf"
            llama_server.write_model(path, texts)
            model = llama.llama_model_load_from_file(
                bytes(path), llama.llama_model_default_params()
            )
        if not model:
            raise EngineError(f"{llama_server.shared_library()} cannot load a model.")
        weakref.finalize(self, llama.llama_model_free, model)
        self.pointer = llama.llama_model_get_vocab(model)


@per_vocabulary
def _llama_vocabulary(vocabulary: Vocabulary) -> _LlamaVocabulary:
    return _LlamaVocabulary(vocabulary)


class _GrammarSampler(Matcher):
    engine = "llama.cpp"

    def __init__(self, vocabulary: Vocabulary, gbnf: str) -> None:
        super().__init__(vocabulary)
        self._tokens = _llama_vocabulary(vocabulary)
        sampler = _llama().llama_sampler_init_grammar(self._tokens.pointer, gbnf.encode(), b"root")
        if not sampler:
            raise UnsupportedConstraint("Failed to parse grammar")
        self._own(sampler)

    def _own(self, sampler: int) -> None:
        self._sampler = sampler
        weakref.finalize(self, _llama().llama_sampler_free, sampler)

    def fork(self) -> Self:
        twin = super().fork()
        twin._own(_llama().llama_sampler_clone(self._sampler))
        return twin

    def compute_mask(self) -> Mask:
        candidates = np.zeros(self.vocabulary.size, np.dtype(_TokenData))
        candidates["id"] = self._tokens.id_array
        began = cpu_clock()
        self._apply(candidates.ctypes.data, len(candidates))
        check_step_since(began, "A mask of llama.cpp")
        mask: Mask = (candidates["logit"] == 0) & self.vocabulary.has_text
        return mask

    def is_accepting(self) -> bool:
        return self._allows(self._tokens.end_id)

    def validate_token(self, token_id: int) -> bool:
        return self._allows(self._tokens.ids[token_id])

    def consume_token(self, token_id: int) -> bool:
        # Ask first: a refused token raises a C++ exception, which would end the process.
        if is_allowed := self.validate_token(token_id):
            _llama().llama_sampler_accept(self._sampler, self._tokens.ids[token_id])
        return is_allowed

    def _allows(self, llama_id: int) -> bool:
        candidate = _TokenData(llama_id)
        self._apply(ctypes.addressof(candidate), 1)
        return bool(candidate.logit == 0)

    def _apply(self, address: int, count: int) -> None:
        """The sampler sets the logit of each candidate that it refuses to minus infinity."""
        candidates = _TokenDataArray(address, count, -1, False)
        _llama().llama_sampler_apply(self._sampler, ctypes.byref(candidates))


def build(source: Source, vocabulary: Vocabulary) -> Matcher:
    assert source.notation == "gbnf", "llama-server converts a schema first."
    return _GrammarSampler(vocabulary, source.text)
