from envopt.cli.main import main

main()
