"""Forward passes of a network in this process, and the KV caches behind them."""
