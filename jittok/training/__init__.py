"""New and edited `Spec`s."""
