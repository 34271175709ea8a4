"""The Python that drives kernels: inputs, stages, workspaces and threads."""
