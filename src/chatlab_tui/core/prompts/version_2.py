from chatlab_tui.core.prompts.files import with_files as with_files  # TEMP
