"""Locks that a fork waits for, so that the child finds none held and no operator half updated."""

from __future__ import annotations

import os
import threading
import weakref

# It guards the other two, and is itself held across a fork.
_guard = threading.RLock()
_locks: weakref.WeakSet[threading.RLock] = weakref.WeakSet()
_held: list[threading.RLock] = []


def fork_safe_lock() -> threading.RLock:
    """It is reentrant, since its holder may fork. A holder must neither take nor make another."""
    lock = threading.RLock()
    with _guard:
        _locks.add(lock)
    return lock


def _hold(lock: threading.RLock) -> None:
    lock.acquire()
    _held.append(lock)


def _before_fork() -> None:
    _hold(_guard)
    for lock in _locks:
        _hold(lock)


def _after_fork() -> None:
    held = _held[::-1]
    _held.clear()
    for lock in held:
        lock.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
