"""Why the store did not do what was asked."""


class StoreError(Exception):
    """Its message is fit to show to the caller."""


class UnavailableError(StoreError):
    """The database cannot be reached or written to. Trying again later may succeed."""


class DiskFullError(UnavailableError):
    pass


class NotFoundError(StoreError):
    pass


class ConflictError(StoreError):
    pass


class QueueFullError(StoreError):
    pass


class StorageFullError(StoreError):
    pass
