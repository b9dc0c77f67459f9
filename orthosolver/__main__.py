from orthosolver.cli import main

main()
