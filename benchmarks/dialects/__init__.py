"""Chat's workloads, rewritten in the other protocols as their Python SDKs send them."""
