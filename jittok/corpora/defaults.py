"""The default of `field`, which is told by its type from the same word given by the caller."""


class DefaultField(str):
    __slots__ = ()


TEXT_FIELD = DefaultField("text")
