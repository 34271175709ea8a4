"""A `Spec` compiled to the read-only arrays that kernels take."""
