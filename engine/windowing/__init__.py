"""Window bookkeeping and incremental statistics."""
