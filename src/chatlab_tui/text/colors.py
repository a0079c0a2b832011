"""What each speaker's colour looks like, in the terminal and on a page."""

from chatlab_tui.text import looks

# Dark background, light background, and the terminal's own sixteen, where every name gets its own code.
SHADES = {
    "blue": ("#74b0ff", "#1a5fc8", "ansi_bright_blue"),
    "orange": ("#ffa759", "#b35400", "ansi_yellow"),
    "green": ("#87d787", "#1d7a34", "ansi_green"),
    "purple": ("#c9a0ff", "#7a3fc4", "ansi_magenta"),
    "cyan": ("#5fd7d7", "#00767f", "ansi_cyan"),
    "red": ("#ff7b7b", "#c42b2b", "ansi_red"),
    "yellow": ("#e8d666", "#806c00", "ansi_bright_yellow"),
    "pink": ("#ff94cf", "#b82c80", "ansi_bright_magenta"),
    "grey": ("#eeeeee", "#262626", "ansi_default"),
}
HUES = {  # the inks that are one of those
    looks.LINK: "blue",
    looks.WARNING: "yellow",
    looks.ERROR: "red",
    looks.KEYWORD: "purple",
    looks.STRING: "green",
    looks.NUMBER: "orange",
    looks.NAME: "blue",
    looks.TYPE: "cyan",
}
