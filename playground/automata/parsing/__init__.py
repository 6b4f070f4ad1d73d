"""Follow a text through a `Syntax`, byte by byte, with no vocabulary and no model."""
