"""Whatever a name holds, a Markdown reader gets that text back, and no markup."""

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tracer.render.markdown import plain, table_row

_PIECES = [*"\\`*_[]()<>|&~$#!:; a", "&amp;", "<b>", "[a](b)", "[a]: b", "__"]
_READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def read(markdown):
    inlines = [token for token in _READER.parse(markdown) if token.type == "inline"]
    return [[(child.type, child.content) for child in token.children] for token in inlines]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(_PIECES), max_size=8).map("".join).map(str.strip).filter(bool))
def test_text_stays_text(text):
    for markdown in plain(text), f"### {plain(text)}", f"{table_row([plain(text)])}\n|---|":
        assert read(markdown) == [[("text", text)]], markdown
