"""Rotary position embeddings (RoPE) whose frequencies depend on the length of the sequence.

LongRoPE has one set of frequencies up to `original_max_position_embeddings`, and another past it.
Dynamic RoPE has a new set for each length past `max_position_embeddings`. A pass applies one set to
all its tokens. So when a sequence grows into another set, all its cached keys and values are wrong.
"""

from typing import Any


class RopeScaling:
    def __init__(self, module: Any) -> None:
        config = module.config.get_text_config()
        parameters = getattr(config, "rope_parameters", None) or {}
        # Some models have a dictionary of parameters for each type of layer.
        ropes = [rope for rope in (parameters, *parameters.values()) if isinstance(rope, dict)]
        self._switches = [
            rope["original_max_position_embeddings"]
            for rope in ropes
            if rope.get("rope_type") == "longrope"
        ]
        self._dynamic = [m for m in module.modules() if "dynamic" in str(vars(m).get("rope_type"))]
        self._dynamic_after = config.max_position_embeddings if self._dynamic else None
        self.depends_on_length = bool(self._switches or self._dynamic)

    def regime(self, length: int) -> int:
        """A number that is the same for two lengths just if their frequencies are."""
        stretch = max(0, length - self._dynamic_after) if self._dynamic_after else 0
        return stretch + sum(length > switch for switch in self._switches)

    def reset(self) -> None:
        """Make dynamic RoPE forget the longest pass so far, whose frequencies it would keep."""
        for module in self._dynamic:
            for name in vars(module):
                if name.endswith("max_seq_len_cached"):
                    setattr(module, name, 0)
