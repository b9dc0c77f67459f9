"""The `orthosolver` command, in a process of its own."""

import gc


def run() -> None:
    # Or a second would go on looking for garbage among torch's imports, and another at the end.
    gc.set_threshold(50_000)
    from orthosolver.cli import main

    main()
    gc.freeze()


if __name__ == "__main__":
    run()
