"""Reading the console's pages without a browser."""

import csv
import html
import json
import re


def words(response):
    """The text of a page's main part, or of a fragment, with single spaces."""
    main = re.search(r"<main.*</main>", response.text, re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main[0] if main else response.text)).split())


def listed_runs(response):
    assert response.status_code == 200, words(response)
    return [int(id) for id in re.findall(r'<tr id="run-(\d+)"', response.text)]


def exports(client, page):
    """The rows behind a page's two export buttons."""
    urls = re.findall(r'"(/api/exports/[^"]+)"', page.text)
    as_csv, as_json = (client.get(html.unescape(url)).iter_lines() for url in urls)
    return list(csv.DictReader(as_csv)), list(map(json.loads, as_json))


def next_page(response):
    return html.unescape(re.search(r'rel="next" href="([^"]+)"', response.text)[1])
