"""Times the schemes of schemes/, untuned, beside jax.jit and torch.compile.

"spellings" times one sum, written in several ways, and "planning" the compiler on longer and longer
texts. Kiln's results are checked in every cell against the references run by PyTorch, and on a
sample of cells against each rival's.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import kiln
from scheme_references import SCHEMES, Array, Fields, Library, Scheme, neighbours
from scheme_rivals import RIVALS, Rival, microseconds_a_step, sample_of, steps_of
from tables import emit, has

SPELLINGS = {
    "flat": "0.25*u[-1,0] + 0.25*u[1,0] + 0.25*u[0,-1] + 0.25*u[0,1]",
    "factored": "0.25 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1])",
    "divided": "(u[-1,0] + u[1,0] + u[0,-1] + u[0,1]) / 4",
}
TOLERANCES = {"float32": 1e-4, "float64": 1e-11}  # Of a field's greatest magnitude.


def jacobi(lib: Library, fields: Fields) -> Fields:
    return {"u": neighbours(lib, fields["u"]) / 4}


JACOBI = Scheme(reference=jacobi, shape=(8192, 8192), written={"u": (0, 1)})


@dataclass
class Problem:
    """A scheme's arrays on the GPU, and what PyTorch makes of them, if it is installed."""

    scheme: Scheme
    steps: int
    arrays: dict[str, kiln.Buffer]
    expected: Fields


def prepare(scheme: Scheme, steps: int, has_torch: bool) -> Problem:
    fields = scheme.random_fields(scheme.shape)
    arrays = {name: kiln.Buffer.from_array(values) for name, values in fields.items()}
    if not has_torch:
        return Problem(scheme, steps, arrays, {})
    import torch

    tensors = {name: torch.from_dlpack(array) for name, array in arrays.items()}
    for _ in range(1 if scheme.feed else steps):
        tensors |= scheme.step(Library(torch), tensors)
    torch.cuda.empty_cache()
    return Problem(scheme, steps, arrays, {name: tensors[name] for name in scheme.written})


def agrees(problem: Problem, other: str, ours: Fields, theirs: Fields) -> bool:
    """It says so if not."""
    for name, values in theirs.items():
        error = float(abs(ours[name] - values).max() / abs(values).max())
        if not error <= TOLERANCES[problem.scheme.dtype]:
            where = f"{problem.scheme.name}: Kiln's {name}"
            print(f"{where} differs from that of {other} by {error:.1e}", file=sys.stderr)
            return False
    return True


def is_right(problem: Problem, rivals: list[Rival]) -> bool:
    window = problem.scheme.window
    written = {name: problem.arrays[name] for name in problem.scheme.written}
    verdicts = []
    if problem.expected:
        import torch

        ours: dict[str, Array] = {name: torch.from_dlpack(u)[window] for name, u in written.items()}
        verdicts.append(agrees(problem, "PyTorch", ours, problem.expected))
    if rivals:
        samples = {name: sample_of(u.to_host()[window]) for name, u in written.items()}
        verdicts += [agrees(problem, rival.label, samples, rival.samples) for rival in rivals]
    return all(verdicts)


def describe(plan: kiln.LoopPlan) -> str:
    if plan.tiling is None:
        return plan.method
    cells, threads = ("x".join(map(str, size)) for size in (plan.tiling.cells, plan.tiling.threads))
    return f"{plan.method}, depth {plan.depth}, cells {cells}, threads {threads}"


def bind(problem: Problem) -> tuple[Callable[[], object], Callable[[], kiln.LoopPlan]]:
    """What takes the problem's steps, and what tells its plan."""
    scheme = problem.scheme
    stencil = kiln.Stencil(scheme.text, boundary=scheme.boundary, cache=kiln.Cache.none())
    step = stencil.bind({**problem.arrays, **scheme.scalars})
    if not scheme.feed:
        loop = kiln.TimeLoop(step)
        return lambda: loop.iterate(problem.steps), loop.plan

    def repeat() -> None:
        for _ in range(problem.steps):
            step.run()

    return repeat, step.plan


def measure(problem: Problem, rivals: list[Rival], first_calls: dict[str, float]) -> bool:
    """Gives whether the result is right."""
    wait = kiln.Device().synchronize
    wait()
    start = time.perf_counter()
    work, plan = bind(problem)
    work()
    wait()
    first_calls[problem.scheme.name] = time.perf_counter() - start
    right = is_right(problem, rivals)

    label = f"Kiln: {describe(plan())}" + ("" if right else " (WRONG RESULT)")
    rows = {label: microseconds_a_step(problem.steps, work, wait)}
    rows |= {rival.label: rival.microseconds_a_step() for rival in rivals}
    emit(f"schemes/{problem.scheme.name}", "microseconds a step", rows)
    return right


def measure_spellings(problem: Problem) -> bool:
    """Gives whether the results are right."""
    first, feed = problem.arrays["u"], {"u": "next"}
    u, following = (kiln.Buffer(first.shape, first.dtype) for _ in range(2))
    problem.arrays = {"u": u}

    def measure_one(spelling: str, text: str) -> tuple[str, float, bool]:
        step = kiln.Stencil(f"next[0,0] = {text}", boundary="wrap").bind(u=u, next=following)
        loop = kiln.TimeLoop(step, feed)
        kiln.copy(None, first, u)
        loop.iterate(problem.steps)
        right = is_right(problem, [])
        each = microseconds_a_step(
            problem.steps, lambda: loop.iterate(problem.steps), kiln.Device().synchronize
        )
        return f"{spelling}: {describe(loop.plan())}", each, right

    results = [measure_one(*spelling) for spelling in SPELLINGS.items()]
    emit("schemes/spellings", "microseconds a step", {label: each for label, each, _ in results})
    return all(right for _, _, right in results)


def seconds_to_plan(stages: int, u: kiln.Buffer) -> float:
    """From a text of as many explicit stages to its loop's plan, with no compile."""
    text = "lap(f) = f[-1,0] + f[1,0] + f[0,-1] + f[0,1] - 4*f\nt = u\n"
    text += "t += dt * lap(t**3 - t - 0.5*lap(t))\n" * stages + "u[0,0] = t"
    start = time.perf_counter()
    kiln.TimeLoop(kiln.Stencil(text, boundary="wrap").bind(u=u, dt=0.01)).plan()
    return time.perf_counter() - start


def measure_planning() -> None:
    u = kiln.Buffer((8192, 8192), "float32")
    rows = {
        f"{stages} lines": 1e3 * min(seconds_to_plan(stages, u) for _ in range(3))
        for stages in (3, 30, 300)
    }
    emit("schemes/planning", "milliseconds", rows)


def await_rivals(rivals: list[Rival], deadline: float) -> tuple[list[Rival], bool]:
    """Those that are ready by then, and whether none failed."""
    ready, none_failed = [], True
    for rival in rivals:
        who = f"{rival.scheme.name}: {rival.label}"
        try:
            if rival.is_ready_by(deadline):
                ready.append(rival)
            else:
                print(f"{who} is still compiling, and is left out; see --patience", file=sys.stderr)
        except EOFError:
            print(f"{who} failed", file=sys.stderr)
            none_failed = False
    return ready, none_failed


def parse_arguments() -> argparse.Namespace:
    names = [*SCHEMES, "spellings", "planning"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=names, help=f"any of {', '.join(names)}")
    parser.add_argument("--no-rivals", action="store_true", help="time Kiln alone")
    parser.add_argument(
        "--patience", type=float, default=70, help="seconds for the rivals to compile; 70"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"{', '.join(sorted(unknown))} is not among {', '.join(names)}")
    return options


def main() -> int:
    options = parse_arguments()
    deadline = time.monotonic() + options.patience
    schemes = [scheme for name, scheme in SCHEMES.items() if name in options.names]
    has_torch = has("torch")
    installed = {"torch": has_torch, "jax": has("jax")} if not options.no_rivals else {}
    labels = [label for label, (module, _) in RIVALS.items() if installed.get(module)]
    rivals = [Rival(label, scheme) for scheme in reversed(schemes) for label in labels]
    try:
        problems = [prepare(scheme, steps_of(scheme), has_torch) for scheme in schemes]
        spellings = [prepare(JACOBI, 96, has_torch)] if "spellings" in options.names else []
        ready, none_failed = await_rivals(rivals, deadline)

        first_calls: dict[str, float] = {}
        verdicts = [
            measure(each, [rival for rival in ready if rival.scheme is each.scheme], first_calls)
            for each in problems
        ]
        if first_calls:
            emit("schemes/first_call", "seconds, with no cache", first_calls)
        verdicts += map(measure_spellings, spellings)
        if "planning" in options.names:
            measure_planning()
        return 0 if none_failed and all(verdicts) else 1
    finally:
        for rival in rivals:
            rival.close()


if __name__ == "__main__":
    sys.exit(main())
