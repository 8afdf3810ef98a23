"""Knows how written words are said."""
