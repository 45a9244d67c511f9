"""The errors whose messages are written for users, and are shown without a traceback."""


class CohortLensError(ValueError):
    """Something that the user can mend. The message says why it failed and what to change."""


class InputError(CohortLensError):
    """A file, name, filter or option that cannot be used as given."""


class NotEstimable(CohortLensError):
    """The input is well formed, but these patients cannot answer the question."""
