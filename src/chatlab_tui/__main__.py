from chatlab_tui.cli import main

main()
