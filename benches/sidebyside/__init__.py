"""The side-by-side benchmark. Start it with `benches/run`, which prepares what it needs."""
