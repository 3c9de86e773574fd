"""Compiles and links on every core, with futures of the standard library's kind."""

import atexit
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Self

from kiln._errors import ArgumentError, ClosedError, Error
from kiln._kiln import Linker, NativeFuture, NativeService, ObjectCode, Program


@dataclass(frozen=True)
class Job:
    """One compile or link of a batch."""

    producer: Program | Linker
    code_type: str = "cubin"
    name_expressions: Sequence[str] = ()


@dataclass(frozen=True)
class Progress:
    """How far a batch has got. Cancelled jobs count as failed; `latest` is the index of a job."""

    total: int
    done: int
    cached: int
    failed: int
    latest: int


@dataclass(frozen=True)
class ServiceCounters:
    """Counts of a CompileService.

    `shared` counts the requests that joined an equal one, `runs` the jobs that no cache had, and
    `workers` the processes that are running now.
    """

    submitted: int
    shared: int
    runs: int
    workers: int


class CodeFuture(Future[ObjectCode]):
    """A concurrent.futures.Future that can be cancelled even while its job is running."""

    def __init__(self, native: NativeFuture, service: "CompileService") -> None:
        super().__init__()
        self._job: tuple[NativeFuture, CompileService] | None = (native, service)
        _futures.add(self)
        native.on_done(lambda: self._finish(native, service))

    def cancel(self) -> bool:
        """Ends the job, unless an equal request still wants it. False if it was done already."""
        if job := self._job:
            job[0].cancel()
        return self.cancelled()

    def _fail_after_fork(self) -> None:
        """Fails it in a forked child, where its lock may be held and no thread will finish it."""
        self._condition = threading.Condition()
        self._done_callbacks: list[Callable[[Future[ObjectCode]], object]] = []
        self._waiters = []
        if not self.done():
            self.set_exception(Error("this job is that of the process that forked this one"))

    def _finish(self, native: NativeFuture, service: "CompileService") -> None:
        self._job = None
        try:
            code = native.result()
        except Exception as error:
            self.set_exception(error.with_traceback(None))
        else:
            if code is not None:
                self.set_result(code)
            elif super().cancel():
                self.set_running_or_notify_cancel()
        finally:
            service._count(-1)


class CompileService:
    """Compiles and links in worker processes, which share precompiled headers.

    By default their number follows the cores and the memory. Times are in seconds: a worker leaves
    after `idle_time` without a job, and `time_limit` is for each job. A `with` block waits for the
    jobs as it ends, or cancels them if it ends in an exception.
    """

    def __init__(
        self,
        max_workers: int | None = None,
        *,
        idle_time: float = 30,
        time_limit: float = 600,
        max_worker_memory: int | None = None,
        helper: str | os.PathLike[str] | None = None,
    ) -> None:
        self._native = NativeService(
            max_workers or 0, idle_time, time_limit, max_worker_memory or 0, helper
        )
        self._changed = threading.Condition()
        self._pending = 0
        self._closed = False
        self._owner = os.getpid()
        _services.add(self._native)

    def compile(
        self,
        program: Program,
        code_type: str = "cubin",
        name_expressions: Sequence[str] = (),
        *,
        priority: int = 0,
        time_limit: float | None = None,
    ) -> CodeFuture:
        """As `Program.compile`. A hit in memory or on disk is done on return."""
        job = Job(program, code_type, name_expressions)
        return self.submit([job], priority=priority, time_limit=time_limit)[0]

    def link(
        self,
        linker: Linker,
        code_type: str = "cubin",
        *,
        priority: int = 0,
        time_limit: float | None = None,
    ) -> CodeFuture:
        """As `Linker.link`."""
        return self.submit([Job(linker, code_type)], priority=priority, time_limit=time_limit)[0]

    def submit(
        self,
        batch: Iterable[Job | Program | Linker],
        *,
        priority: int = 0,
        time_limit: float | None = None,
        on_progress: Callable[[Progress], object] | None = None,
    ) -> list[CodeFuture]:
        """One future for each job. Higher priorities start first.

        `on_progress` is called as each job ends, from any thread but one at a time.
        """
        if self._closed:
            raise ClosedError("this kiln.CompileService has been closed")
        if not isinstance(batch, Iterable):
            raise ArgumentError("submit takes a list of jobs; for one, call compile or link")
        if on_progress is not None and not callable(on_progress):
            raise ArgumentError(f"on_progress must be callable, but is {on_progress!r}")
        jobs = [job if isinstance(job, Job) else Job(job) for job in batch]
        report = None if on_progress is None else lambda *counts: on_progress(Progress(*counts))
        natives = self._native.submit(jobs, priority, time_limit, report)
        self._count(len(natives))
        return [CodeFuture(native, self) for native in natives]

    def wait(self) -> None:
        """Waits until every job is done, including those that their callbacks submit."""
        self._native.counters()  # It raises in a forked child.
        with self._changed:
            self._changed.wait_for(lambda: self._pending == 0)

    def close(self) -> None:
        """Cancels what is not done, and waits for the workers to leave."""
        self._closed = True
        self._native.close()

    @property
    def closed(self) -> bool:
        """Whether it has been closed."""
        return self._closed

    def counters(self) -> ServiceCounters:
        """Counts of its requests, jobs and workers."""
        return ServiceCounters(*self._native.counters())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *error: object) -> None:
        try:
            if error_type is None and self._owner == os.getpid():
                self.wait()
        finally:
            self.close()

    def _count(self, change: int) -> None:
        with self._changed:
            self._pending += change
            self._changed.notify_all()


_services: weakref.WeakSet[NativeService] = weakref.WeakSet()
_futures: weakref.WeakSet[CodeFuture] = weakref.WeakSet()


def _fail_futures_after_fork() -> None:
    for future in list(_futures):
        future._fail_after_fork()


os.register_at_fork(after_in_child=_fail_futures_after_fork)


@atexit.register
def _close_all() -> None:
    """Closes all services. Their threads call into the interpreter, so they must end first."""
    for service in list(_services):
        service.close()
