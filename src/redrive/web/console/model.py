"""An integration's Model tab: its tasks or steps, its options, its YAML and its LastSyncTime."""

from dataclasses import asdict, replace
from difflib import unified_diff
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, Response
from pydantic import TypeAdapter, ValidationError

from redrive.model.authoring import Draft, Options, Outline, Problem, StaleError
from redrive.model.errors import DefinitionError, RedriveError, UsageError
from redrive.project import Project
from redrive.web.console.integration import frame
from redrive.web.console.mapper import Fields, Mapper, Posted, draft_in
from redrive.web.console.pages import link, redirect, render
from redrive.web.guard import AsAdmin, AsViewer

router = APIRouter(prefix="/integrations/{name}/model")


@router.get("")
def parts(request: Request, project: AsViewer, name: str, part: str = "") -> Response:
    if not (outline := _outline(project, name)):
        return yaml(request, project, name)
    usual = next((each for each in outline.parts if each.rules is not None), outline.parts[0])
    chosen = next((each for each in outline.parts if each.name == part), usual)
    values = {} if chosen.rules is None else Mapper(project, project.editor.read(name), chosen.name).values()
    return _page(request, project, name, "model_parts.html", part=chosen, **values)


@router.post("")
def change_mapping(request: Request, project: AsAdmin, name: str, part: str, form: Posted) -> Response:
    mapper = Mapper.posted(project, name, part, form)
    if "preview" in form:
        object = part if mapper.part.type == "task" else None
        mapper.preview(lambda text: project.editor.preview(name, text, object=object))
    elif mapper.save():
        return _saved(request, link(_home(name), part=part))
    status = status_of(mapper.problems, mapper.is_stale)
    return _page(request, project, name, "model_parts.html", status, part=mapper.part, **mapper.values())


@router.get("/options")
def options(request: Request, project: AsViewer, name: str) -> Response:
    draft = project.editor.read(name)
    if not (outline := _outline(project, name, draft.text)):
        return yaml(request, project, name)
    return _page(request, project, name, "model_options.html", draft=draft, options=outline.options)


@router.post("/options")
def change_options(request: Request, project: AsAdmin, name: str, form: Posted) -> Response:
    editor, draft, typed = project.editor, draft_in(project, name, form), _options_in(form)
    problems, is_stale = [], False
    try:
        editor.save(name, editor.with_options(name, draft.text, typed), draft.version)
        return _saved(request, f"{_home(name)}/options")
    except StaleError as stale:
        is_stale, was = True, asdict(editor.outline(name, draft.text).options)
        if theirs := _outline(project, name, stale.current.text):
            own = {key: value for key, value in asdict(typed).items() if value != was[key]}
            draft, typed = stale.current, replace(theirs.options, **own)
    except UsageError as error:
        problems = [Problem.of(error)]
    values: dict[str, Any] = {"draft": draft, "options": typed, "problems": problems, "is_stale": is_stale}
    return _page(request, project, name, "model_options.html", status_of(problems, is_stale), **values)


@router.get("/yaml")
def yaml(request: Request, project: AsViewer, name: str) -> Response:
    draft = project.editor.read(name)
    problems = [] if _outline(project, name) else project.editor.validate(name)
    return _page(request, project, name, "model_yaml.html", draft=draft, problems=problems)


@router.post("/yaml")
def change_yaml(request: Request, project: AsAdmin, name: str, form: Posted) -> Response:
    draft, changes, problems = draft_in(project, name, form), None, []
    try:
        problems = [] if "anyway" in form else project.editor.validate(name, draft.text)
        if not (problems or "check" in form):
            project.editor.save(name, draft.text, draft.version)
            return _saved(request, f"{_home(name)}/yaml")
    except StaleError as stale:
        draft, changes = replace(draft, version=stale.current.version), _changes(stale.current, draft)
    except UsageError as error:
        problems = [Problem.of(error)]
    values: dict[str, Any] = {"draft": draft, "problems": problems, "changes": changes, "is_checked": True}
    return _page(
        request, project, name, "model_yaml.html", status_of(problems, changes is not None), **values
    )


@router.get("/last-sync-time")
def cursors(request: Request, project: AsViewer, name: str) -> Response:
    try:
        found, error = project.cursors(name), None
    except RedriveError as refusal:
        found, error = [], str(refusal)
    return _page(request, project, name, "model_cursors.html", cursors=found, error=error)


@router.post("/last-sync-time")
def move_cursor(
    request: Request,
    project: AsAdmin,
    name: str,
    object: Annotated[str | None, Form()] = None,
    value: Annotated[str, Form()] = "",
    reset: Annotated[bool, Form()] = False,
) -> Response:
    project.set_cursor(name, None if reset else value.strip(), object=object)
    said = "The next run reads everything." if reset else "The next run reads from there on."
    return redirect(request, f"{_home(name)}/last-sync-time", said)


def status_of(problems: list[Problem], is_stale: bool) -> int:
    return 409 if is_stale else 400 if problems else 200


def _page(
    request: Request, project: Project, name: str, template: str, status: int = 200, /, **values: Any
) -> Response:
    return render(
        request, template, status, outline=_outline(project, name), **frame(project, name), **values
    )


def _outline(project: Project, name: str, text: str | None = None) -> Outline | None:
    """None while the file is broken, when only its YAML can be shown."""
    try:
        return project.editor.outline(name, text)
    except DefinitionError:
        return None


def _options_in(form: Fields) -> Options:
    """Of the schedule's fields, only those of the chosen sort count."""
    unused = {"every", "cron"} - {form.get("schedule")}
    try:
        return TypeAdapter(Options).validate_python(
            {**form, "replays": "replays" in form} | dict.fromkeys(unused, "")
        )
    except ValidationError:
        raise UsageError("This form is out of date. Reload the page.") from None


def _changes(theirs: Draft, mine: Draft) -> list[str]:
    return list(unified_diff(theirs.text.splitlines(), mine.text.splitlines(), lineterm="", n=2))[3:]


def _home(name: str) -> str:
    return f"/integrations/{quote(name, safe='')}/model"


def _saved(request: Request, url: str) -> Response:
    return redirect(request, url, "Saved. Runs and replays use it from now on.")
