from titan_solver.cli import main

main()
