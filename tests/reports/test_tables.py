"""The table renderer."""

from rich.console import Console

from goldcall.reports.tables import Table

TABLE = Table(["name", "n"], [["你好", "7"], ["[b]<i>|\x1b\nx", "12"]], right=["n"])


def test_text_lines_up_wide_characters_and_keeps_each_row_on_one_line():
    assert TABLE.to_text().splitlines() == ["name         n", "你好         7", "[b]<i>|␛ x  12"]
    assert (TABLE.column_widths, TABLE.width) == ([10, 2], 14)


def test_every_rendering_keeps_cell_text_literal():
    console = Console(width=40, color_system=None)
    with console.capture() as captured:
        console.print(TABLE.to_rich())
    assert "[b]<i>|␛" in captured.get()
    assert TABLE.to_markdown().splitlines()[1:] == ["|---|--:|", "| 你好 | 7 |", r"| \[b\]&lt;i&gt;\|␛ x | 12 |"]
    assert '<td>[b]&lt;i&gt;|␛\nx</td><td class="figure">12</td>' in TABLE.to_html()
