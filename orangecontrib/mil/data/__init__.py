"""Bags in Orange tables: grouping, summaries, audit and file formats."""
