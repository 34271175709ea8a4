"""A `Spec` compiled to stages. Each stage has its tables, binds its kernel to buffers, and judges cuts."""
