"""Compile mixjax for an H100, and exit with 1 if a program needs more than it may.

    scripts/compile_for_gpu.sh [WORDS]    # only the programs with WORDS in their name

Nothing runs, so this shows neither speed nor accuracy.
"""

import sys

from gpu_compiler.programs import programs


def main() -> None:
    chosen = [program for program in programs() if " ".join(sys.argv[1:]) in program.name]
    if not chosen:
        sys.exit("No program has that in its name.")
    regressions = []
    print("| Program | Scratch, MiB | Fusions | Loops of unknown length |\n|---|---|---|---|")
    for name, compile_program, most in chosen:
        needs = compile_program()
        print(
            f"| {name} | {needs.scratch_mib:,.1f} | {needs.fusions} | {needs.open_loops} |",
            flush=True,
        )
        regressions += [
            f"{name}: {what} is {needed:g}, and may be {allowed:g}"
            for what, needed, allowed in zip(needs._fields, needs, most, strict=True)
            if needed > allowed
        ]
    sys.exit("\n".join(regressions) or None)


if __name__ == "__main__":
    main()
