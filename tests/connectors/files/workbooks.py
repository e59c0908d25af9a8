"""Writes the same sheets in each format, with libraries that share no code with our readers."""

from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import groupby

import openpyxl
import xlwt
from odf import opendocument, style, table, teletype, text

ERROR = "#N/A"


@dataclass(frozen=True)
class Formatted:
    value: float
    code: str
    shown: str = ""


def write_xlsx(path, sheets, hidden=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row, column, value in _cells(rows):
            cell = sheet.cell(row + 1, column + 1, getattr(value, "value", value))
            if isinstance(value, Formatted):
                cell.number_format = value.code
    book.active = len(sheets) - 1
    book.save(path)


def write_xls(path, sheets, hidden=()):
    book = xlwt.Workbook()
    codes = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm", time: "hh:mm"}
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        sheet.visibility = int(name in hidden)
        for row, column, value in _cells(rows):
            style = xlwt.easyxf(num_format_str=getattr(value, "code", codes.get(type(value), "General")))
            if value == ERROR:
                sheet.row(row).set_cell_error(column, 0x2A)
            else:
                sheet.write(row, column, getattr(value, "value", value), style)
    book.save(path)


def write_ods(path, sheets, hidden=()):
    book = opendocument.OpenDocumentSpreadsheet()
    hiding = style.Style(name="hiding", family="table")
    hiding.addElement(style.TableProperties(display="false"))
    book.automaticstyles.addElement(hiding)
    for name, rows in sheets.items():
        sheet = table.Table(name=name, stylename="hiding" if name in hidden else "plain")
        # LibreOffice folds equal neighbours into one element, and pads a sheet to its full size.
        for row, same_rows in groupby(rows):
            element = table.TableRow(numberrowsrepeated=len(list(same_rows)))
            for (_, value), same in groupby(row, lambda value: (type(value), value)):
                element.addElement(_ods_cell(value, len(list(same))))
            element.addElement(_ods_cell(None, 16_000))
            sheet.addElement(element)
        sheet.addElement(padding := table.TableRow(numberrowsrepeated=1_048_000))
        padding.addElement(_ods_cell(None, 16_384))
        book.spreadsheet.addElement(sheet)
    book.save(str(path))


def _ods_cell(value, repeats):
    match value:
        case bool():
            stored = {"valuetype": "boolean", "booleanvalue": str(value).lower()}
        case int() | float() | Formatted():
            stored = {"valuetype": "float", "value": getattr(value, "value", value)}
        case date():
            stored = {"valuetype": "date", "datevalue": value.isoformat()}
        case time():
            stored = {"valuetype": "time", "timevalue": f"{value:PT%HH%MM%SS}"}
        case str() if value.startswith("="):
            return table.TableCell(formula=f"of:{value}")
        case str():
            stored = {"valuetype": "string"}
        case None:
            return table.TableCell(numbercolumnsrepeated=repeats)
    cell = table.TableCell(numbercolumnsrepeated=repeats, **stored)
    cell.addElement(paragraph := text.P())
    teletype.addTextToElement(paragraph, getattr(value, "shown", str(value)))
    return cell


def _cells(rows):
    return ((r, c, value) for r, row in enumerate(rows) for c, value in enumerate(row) if value is not None)


WRITERS = {"xlsx": write_xlsx, "xls": write_xls, "ods": write_ods}
