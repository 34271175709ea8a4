"""The stages that rewrite characters. `choose` picks them for a `Spec`."""
