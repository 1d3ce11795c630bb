"""Text that is safe to print."""

import sys
import unicodedata

from claude_relocate.safe_text import printable


def test_every_control_is_marked_and_nothing_else():
    reversing = {*range(0x202A, 0x202F), *range(0x2066, 0x206A)}
    for code in [*range(0x10000), sys.maxunicode]:
        is_control = unicodedata.category(chr(code)) in ("Cc", "Cs") and chr(code) not in "\t\n"
        assert printable(chr(code)) == ("\ufffd" if is_control or code in reversing else chr(code))
