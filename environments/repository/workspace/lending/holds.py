"""The queue of members who wait for a book."""


class HoldQueue:
    def __init__(self):
        self.waiting = []

    def place(self, name):
        """A member stands in the queue only once. Returns their position, from 1."""
        if name not in self.waiting:
            self.waiting.append(name)
        return self.waiting.index(name) + 1

    def cancel(self, name):
        if name in self.waiting:
            self.waiting.remove(name)

    def serve_next(self):
        """First come, first served."""
        return self.waiting.pop(0) if self.waiting else None
