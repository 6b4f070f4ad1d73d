"""Why a text or a token is refused, in the user's terms."""
