from bearingdx.cli import main

main()
