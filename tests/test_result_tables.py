"""The benchmarks write the tables of docs/results."""

from collections import Counter

from benchmarks.markdown_tables import NAMED_TABLE, RESULTS, print_markdown, write_tables


def test_a_printed_table_replaces_its_namesake_and_nothing_else(tmp_path, capsys):
    other = "<!-- table: speed-2 -->\n| kept |\n"
    page = tmp_path / "page.md"
    page.write_text(f"Before.\n\n<!-- table: speed -->\n| old |\n|---|\n\nAfter.\n\n{other}")
    print_markdown("speed", ["Job", "Seconds"], [[r"a\1", 2]])
    print_markdown("unknown", ["Job"], [])
    assert write_tables(capsys.readouterr().out, tmp_path) == ["unknown"]
    table = "<!-- table: speed -->\n| Job | Seconds |\n|---|--:|\n| a\\1 | 2 |\n"
    assert page.read_text() == f"Before.\n\n{table}\nAfter.\n\n{other}"


def test_each_measured_table_has_rows_and_stands_once():
    tables = [each for page in RESULTS.glob("*.md") for each in NAMED_TABLE.finditer(page.read_text())]
    assert [each[1] for each in tables if each[0].count("\n") < 4] == []
    assert set(Counter(each[1] for each in tables).values()) == {1}
