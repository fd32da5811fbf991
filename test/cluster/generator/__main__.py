from harness.commands import run_main

from .long_run import main

run_main(main)
