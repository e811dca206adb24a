"""Turns words that have places on a page, from a PDF or from OCR, into paragraphs and tables."""
