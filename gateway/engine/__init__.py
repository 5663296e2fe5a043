"""One request and one reply, start to end, with no HTTP in it."""
