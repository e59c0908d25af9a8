"""A paged list that a test changes between two requests."""

from base64 import b64decode, b64encode

from tests.support.api import Reply

PAGING = {
    "offset": {"offset": True},
    "sized": {"offset": {"size": 100}},
    "page": {"page": True},
    "token": {"token": {"field": "token", "param": "token"}},
    "link": {"next_url": "next"},
}


class Listing:
    """It serves `rows` in every kind of paging, and applies `hidden` after it has cut out a page."""

    def __init__(self, api, count, size=2):
        self.api, self.size = api, size
        self.rows, self.hidden = [], set()
        self.newest_first = False
        self.before_page = lambda start: None
        self._ticks = self._ids = 0
        for _ in range(count):
            self.insert()
        api.misbehave(self.page)

    @property
    def ids(self):
        return sorted(row["id"] for row in self.rows if row["id"] not in self.hidden)

    def source(self, kind, **settings):
        return {"path": "/things", "records": "data", "paginate": PAGING[kind], **settings}

    def insert(self):
        self._ids += 1
        self.edit(self._ids)

    def edit(self, id):
        self.delete(id)
        self._ticks += 1
        self.rows.append({"id": id, "at": f"2021-08-05T08:00:00.{self._ticks:06}Z"})

    def delete(self, id):
        self.rows = [row for row in self.rows if row["id"] != id]

    def once(self, change, at=1):
        """Makes the change just before the first request that starts at that position or later."""

        def before_page(start):
            if start >= at:
                self.before_page = lambda start: None
                change()

        self.before_page = before_page

    def page(self, call):
        query = call.query
        start = int(query.get("offset") or b64decode(query.get("token", "MA==")))
        start += (int(query.get("page", 1)) - 1) * self.size
        self.before_page(start)
        rows, end = self.rows[::-1] if self.newest_first else self.rows, start + self.size
        body = {"data": [row for row in rows[start:end] if row.get("id") not in self.hidden]}
        if end < len(rows):
            body |= {"token": b64encode(b"%d" % end).decode(), "next": f"/things?offset={end}"}
        return Reply(200, body)
