"""Measures Tilewright beside upstream TileLang, on upstream's unedited examples. See README.md here."""
