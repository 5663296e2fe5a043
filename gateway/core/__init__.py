"""What is guaranteed: values, tokens, replacing, binding, releasing, and the last check."""
