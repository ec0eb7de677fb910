"""Keeps Python's garbage collector from traversing a large network repeatedly."""

import gc

_GC_THRESHOLDS = 100_000, 50, 10


class GcThresholdOverride:
    """A context in which collections are rare. Reference cycles that a policy creates are still collected."""

    def __enter__(self) -> None:
        self.previous_thresholds = gc.get_threshold()
        if self.previous_thresholds[0]:  # Zero means that the user has disabled collection.
            gc.set_threshold(*_GC_THRESHOLDS)

    def __exit__(self, *_: object) -> None:
        if self.previous_thresholds != _GC_THRESHOLDS:  # Otherwise the context that was entered first restores them.
            gc.set_threshold(*self.previous_thresholds)
