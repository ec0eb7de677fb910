"""Figures, tables, HTML reports and trace exports."""
