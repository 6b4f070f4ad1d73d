"""A small completion engine: a language in which a variable is declared once, before its use."""

from pathlib import Path

import lark

from playground.constraints.lark_completion import LarkCompletionEngine


class DeclaredVariables(LarkCompletionEngine):
    def __init__(self) -> None:
        super().__init__((Path(__file__).parent / "grammars/variables.lark").read_text("utf-8"))

    def narrow(self, terminal: str, parsed: tuple[lark.Token, ...]) -> list[str] | str | None:
        """VARIABLE may be any declared name. NEW, the name in a `let`, may be any other."""
        names = [str(token) for token in parsed if token.type == "NEW"]
        if terminal == "VARIABLE":
            # A name counts once its declaration has ended, so `let x = x;` is refused.
            return names[: sum(token.type == "END" for token in parsed)]
        if terminal == "NEW" and names:
            return f"(?!(?:{'|'.join(names)})$).*"
        return None
