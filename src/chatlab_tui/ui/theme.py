"""Themes, and each speaker's colour under them."""

from textual.app import App
from textual.color import Color
from textual.theme import Theme

from chatlab_tui.text.colors import SHADES
from chatlab_tui.ui.compat.helpers import keep_default_colors, start_with_theme

_PLAIN_CURSOR = {"input-cursor-text-style": "none", "block-cursor-text-style": "none"}

THEMES = (
    Theme(
        name="dark",
        primary="#74b0ff",
        accent="#ffa759",
        warning="#e8d666",
        error="#ff7b7b",
        success="#87d787",
        foreground="#dadada",
        background="#121212",
        surface="#1c1c1c",
        panel="#303030",
        variables=_PLAIN_CURSOR | {"muted": "#8a8a8a", "edge": "#4e4e4e", "tint": "#1d2533"},
    ),
    Theme(
        name="light",
        dark=False,
        primary="#1a5fc8",
        accent="#b35400",
        warning="#806c00",
        error="#c42b2b",
        success="#1d7a34",
        foreground="#262626",
        background="#ffffff",
        surface="#f3f3f3",
        panel="#dadada",
        variables=_PLAIN_CURSOR | {"muted": "#6c6c6c", "edge": "#b2b2b2", "tint": "#e9f0fb"},
    ),
    Theme(
        name="terminal",
        ansi=True,
        primary="ansi_bright_blue",
        secondary="ansi_cyan",
        accent="ansi_yellow",
        warning="ansi_yellow",
        error="ansi_red",
        success="ansi_green",
        foreground="ansi_default",
        background="ansi_default",
        surface="ansi_default",
        panel="ansi_default",
        boost="ansi_default",
        variables={
            "muted": "ansi_default",
            "edge": "ansi_default",
            "ansi-background": "ansi_black",
            "ansi-foreground": "ansi_white",
            "border-blurred": "ansi_default",
            "input-cursor-background": "ansi_default",
            "input-cursor-foreground": "ansi_default",
            "block-cursor-background": "ansi_default",
            "block-cursor-foreground": "ansi_default",
            "input-cursor-text-style": "reverse",
            "block-cursor-text-style": "reverse",
            "block-cursor-blurred-text-style": "reverse",
            "block-cursor-blurred-background": "ansi_default",
            "block-cursor-blurred-foreground": "ansi_default",
            "input-selection-background": "ansi_blue",
            "input-selection-foreground": "ansi_bright_white",
            "screen-selection-background": "ansi_blue",
            "screen-selection-foreground": "ansi_bright_white",
        },
    ),
)


def use_themes(app: App[None], name: str) -> None:
    """Call before the app runs. `$muted` and `$edge` are chatlab's own variables."""
    for theme in THEMES:
        app.register_theme(theme)
    few_colors = app.no_color or app.console.color_system in ("standard", "windows")
    start_with_theme(app, "terminal" if few_colors else name)
    keep_default_colors(app)


def speaker_color(color: str, theme: Theme) -> Color:
    if color not in SHADES:
        return Color.parse(color)
    on_dark, on_light, ansi = SHADES[color]
    if theme.ansi:
        return Color.parse(ansi)
    return Color.parse(on_dark if theme.dark else on_light)
