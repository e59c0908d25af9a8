"""New import: upload a file, say where it goes, check the mapping, run."""

from functools import partial

from fastapi import APIRouter, Request, Response, UploadFile

from redrive.model.authoring import MAX_UPLOAD_BYTES, Problem
from redrive.model.errors import RedriveError, UsageError
from redrive.project import Project
from redrive.web.console.mapper import Mapper, Posted
from redrive.web.console.model import status_of
from redrive.web.console.pages import link, redirect, render
from redrive.web.guard import AsAdmin

router = APIRouter(prefix="/imports/new")


@router.get("")
def start(
    request: Request, project: AsAdmin, file: str = "", connection: str = "", table: str = ""
) -> Response:
    return _start(request, project, file, connection, table)


@router.post("")
def upload(request: Request, project: AsAdmin, file: UploadFile) -> Response:
    try:
        stored = project.editor.upload(file.filename or "", iter(partial(file.file.read, 2**20), b""))
    except UsageError as error:
        return _start(request, project, error=str(error))
    return redirect(request, link("/imports/new", file=stored.file))


@router.post("/check")
def check(request: Request, project: AsAdmin, form: Posted) -> Response:
    editor, problems = project.editor, []
    place = [form.get(name, "").strip() for name in ("file", "connection", "table")]
    propose = partial(editor.propose_import, place[0], place[1], place[2])
    key = form.getlist("key") if form.get("operation") == "upsert" else []
    try:
        draft = propose(key)
        part = editor.outline(draft.name, draft.text).parts[0].name
    except UsageError as error:
        return _start(request, project, *place, error=str(error))
    try:
        draft = propose(key, form.get("name", "").strip())
        if form.get("operation") == "upsert" and not key:
            raise UsageError("Tick the columns that tell one row from another.")
    except UsageError as error:
        problems.append(Problem.of(error))
    mapper = Mapper(project, draft, part, form)
    mapper.problems += problems
    if "run" not in form:
        mapper.preview(partial(editor.preview_import, draft.name))
    elif mapper.save():
        run = project.run(draft.name, background=True)
        request.app.state.worker.dispatcher.nudge(draft.name)
        return redirect(request, f"/runs/{run.id}", f"Saved as {draft.file}.")
    status = status_of(mapper.problems, mapper.is_stale)
    return render(request, "import_check.html", status, form=form, **mapper.values())


def _start(
    request: Request,
    project: Project,
    file: str = "",
    connection: str = "",
    table: str = "",
    *,
    error: str = "",
) -> Response:
    names = [each.name for each in project.editor.connections() if each.has_tables]
    connection, tables, outage = connection or next(iter(names), ""), [], ""
    try:
        tables = project.editor.tables(connection) if file and connection else []
    except RedriveError as refusal:
        outage = str(refusal)
    values = {"file": file, "connections": names, "connection": connection, "table": table, "tables": tables}
    status, limit = 400 if error else 200, MAX_UPLOAD_BYTES // 2**20
    return render(request, "import_new.html", status, error=error, outage=outage, limit=limit, **values)
