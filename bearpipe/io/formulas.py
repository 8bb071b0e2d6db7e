"""Escaping text that a spreadsheet would evaluate as a formula."""

import polars as pl

# A function call, a reference to a cell, or a reference to another sheet or program.
_CALL_OR_REFERENCE = r"[A-Za-z][A-Za-z0-9_.]* *\(|(?-u:\b)[A-Za-z]{1,3}\$?[0-9]+(?-u:\b)|![$A-Za-z0-9']"


def _build_formula_pattern(cell_character: str) -> str:
    return rf"\s*(?:=|[-+@]{cell_character}*(?:{_CALL_OR_REFERENCE}))"


def escape_formulas(cells: pl.Series) -> pl.Series:
    """Return string `cells` with an apostrophe before each formula."""
    is_formula = cells.str.contains("(?s)^" + _build_formula_pattern("."))
    if not is_formula.any():
        return cells
    is_formula &= cells.cast(pl.Float64, strict=False).is_null()  # such as -1.e5
    return ("'" + cells).zip_with(is_formula, cells)


def may_contain_formula(text: bytes, separator: str) -> bool:
    """Return whether any cell of the unquoted rows in `text` may need escaping."""
    if not any(byte in text for byte in b"=+-@"):
        return False
    delimiters = rf"\x{ord(separator):02x}\n"
    pattern = f"(?:^|[{delimiters}])" + _build_formula_pattern(f"[^{delimiters}]")
    return pl.Series([text]).cast(pl.String).str.contains(pattern).item()
