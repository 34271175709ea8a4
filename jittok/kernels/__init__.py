"""All compiled code, a file for each stage or model. `jit` says how a kernel is written and called."""
