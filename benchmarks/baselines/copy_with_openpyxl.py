"""Streams a workbook into PostgreSQL: FILE URL."""

import sys

import psycopg
from openpyxl import load_workbook

if __name__ == "__main__":
    sheet = load_workbook(sys.argv[1], read_only=True, data_only=True).worksheets[0]
    with psycopg.connect(sys.argv[2]) as database, database.cursor().copy("copy orders from stdin") as copy:
        for row in sheet.iter_rows(min_row=2, values_only=True):
            copy.write_row(row)
