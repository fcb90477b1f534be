"""How each result draws itself. The functions take results by their attributes, and import none."""
