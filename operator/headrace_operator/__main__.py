from headrace_operator.cli import main

main()
