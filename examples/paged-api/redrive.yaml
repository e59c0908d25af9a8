connections:
  desk:
    url: ${DESK_URL}
    auth: {bearer: "${DESK_TOKEN}"}
  reports: sqlite:///reports.db
