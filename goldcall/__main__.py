from goldcall.tui import main

main()
