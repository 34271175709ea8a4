"""The stages that cut text into pieces. `choose` picks them for a `Spec`."""
