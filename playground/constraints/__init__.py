"""What the user wrote: reading it, lowering it to a `Syntax`, and validating whole texts."""
