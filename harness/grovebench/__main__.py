from grovebench.cli import main

main()
