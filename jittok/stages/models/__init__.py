"""The stages that turn pieces into ids. `choose` picks one for a `Spec`."""
