from morphstore.cli.main import main

main()
