"""The one decoding loop, and what it measures."""
