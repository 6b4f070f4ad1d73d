"""Regular languages: one tree that every constraint is read into and every engine is fed from."""
