from plsa_cli.cli import main

main()
