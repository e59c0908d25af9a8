"""Steps as the tests write them."""


def post(name, path=None, *, when=None, for_each=None, **request):
    request = {"connection": "crm", "path": path or f"/{name}"} | request
    return step(name, when, for_each, http=request)


def write(name, table, mapping, *, when=None, for_each=None, create=False, **options):
    target = {"connection": "db", "table": table, "create": create}
    return step(name, when, for_each, write={"target": target, "mapping": mapping} | options)


def lookup(name, table, match, **options):
    return step(name, lookup={"connection": "db", "table": table, "match": match} | options)


def step(name, when=None, for_each=None, **body):
    given = {"name": name, "when": when, "for_each": for_each} | body
    return {key: value for key, value in given.items() if value is not None}
